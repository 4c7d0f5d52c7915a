//! The SIMD instruction set, chosen at run time.

use pulp::{Arch, Simd, WithSimd};

/// The number of `f64` lanes at the widest SIMD level.
pub(crate) const MAX_LANES: usize = 8;

/// An instruction set that this processor supports. The default is the widest.
#[derive(Clone, Copy, Debug, Default)]
pub struct SimdLevel(Arch);

impl SimdLevel {
    /// Returns every level that this processor supports, in increasing width, starting with scalar.
    pub fn all() -> Vec<Self> {
        let mut levels = vec![Self(Arch::Scalar), Self::default()];
        #[cfg(target_arch = "x86_64")]
        levels.extend(pulp::x86::V3::try_new().map(|simd| Self(Arch::V3(simd))));
        levels.sort_by_key(|level| level.lane_count());
        levels.dedup_by_key(|level| level.lane_count());
        levels
    }

    /// Returns the number of `f64` lanes in a vector.
    pub(crate) fn lane_count(self) -> usize {
        struct LaneCountKernel;
        impl WithSimd for LaneCountKernel {
            type Output = usize;
            fn with_simd<S: Simd>(self, _: S) -> usize {
                S::F64_LANES
            }
        }
        self.dispatch(LaneCountKernel)
    }

    /// Runs the version of `kernel` that is compiled for this level.
    #[inline(always)]
    pub(crate) fn dispatch<Kernel: WithSimd>(self, kernel: Kernel) -> Kernel::Output {
        self.0.dispatch(kernel)
    }

    /// Runs `operation` compiled for this level, so that its loops can be auto-vectorised. The
    /// closure must be `#[inline(always)]`.
    #[inline(always)]
    pub fn vectorize<T>(self, operation: impl FnOnce() -> T) -> T {
        self.0.dispatch(operation)
    }
}

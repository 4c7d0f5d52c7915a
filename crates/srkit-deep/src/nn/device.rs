//! The choice of a compute device.

use burn::tensor::Device;
use srkit_core::{Error, Result};
use strum::{Display, VariantArray};

/// The kind of device that runs the networks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum DeviceKind {
    /// One CPU core.
    #[default]
    Cpu,
    /// A GPU, through Vulkan, Metal or DirectX. It requires the cargo feature `gpu`.
    Gpu,
}

srkit_core::impl_from_str!(DeviceKind, "device");

impl DeviceKind {
    pub(crate) fn open_device(self) -> Result<Device> {
        match self {
            Self::Cpu => Ok(Device::flex()),
            #[cfg(feature = "gpu")]
            Self::Gpu => {
                if Device::enumerate(burn::tensor::DeviceType::Wgpu).into_vec().is_empty() {
                    let error = Error::data("no GPU was found");
                    return Err(error.with_hint("install its driver, or use `--device` cpu"));
                }
                Ok(Device::wgpu(Default::default()))
            }
            #[cfg(not(feature = "gpu"))]
            Self::Gpu => Err(Error::usage(
                "this srkit was built without the cargo feature gpu, so `--device` must be cpu",
            )),
        }
    }
}

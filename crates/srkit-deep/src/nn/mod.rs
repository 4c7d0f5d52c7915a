//! Network components. Every parameter is a matrix.

mod adam;
mod device;
mod encoder;
mod head;
mod layers;
mod tensor;

pub use adam::Adam;
pub use device::DeviceKind;
pub use encoder::{InputNormalizer, compute_encoder_shapes};
pub use head::{Head, HeadShape};
pub use layers::{LayerShape, Layers};
pub use tensor::{
    Matrix, encode_one_hot, load_matrix, save_matrix, tensor_from_rows, tensor_to_vec,
};

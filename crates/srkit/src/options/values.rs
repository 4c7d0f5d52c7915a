//! This crate's input types as the types of options.

use std::any::Any;

use srkit_core::features::BasisName;
use srkit_core::options::{OptionValue, ValueType, downcast_value};
use srkit_core::{Result, impl_option_values};

use crate::{
    Data, FeatureData, Fit, GraphSource, Init, Parameters, Phases, PolicySource, Rewards,
    TableSource, Tasks, WorldSource,
};

/// The marker of this crate's implementations of [`OptionValue`].
pub struct InputMarker;

impl_option_values! {
    InputMarker;
    Data => Data,
    TableSource => Table,
    GraphSource => Graph,
    PolicySource => Policy,
    Rewards => Rewards,
    Parameters => Parameters,
    Init => Init,
    Tasks => Tasks,
    Phases => Phases,
    (String, Fit) => Fit,
}

#[cfg(feature = "deep")]
impl_option_values! {
    InputMarker;
    crate::Network => Network,
}

impl OptionValue<InputMarker> for BasisName {
    const TYPE: ValueType = ValueType::Text;

    fn from_value(value: Box<dyn Any>) -> Result<Self> {
        downcast_value::<String>(value).parse()
    }
}

impl OptionValue<InputMarker> for FeatureData<'_> {
    const TYPE: ValueType = ValueType::Data;

    fn from_value(value: Box<dyn Any>) -> Result<Self> {
        Ok(Self::Data(downcast_value(value)))
    }
}

impl OptionValue<InputMarker> for WorldSource {
    const TYPE: ValueType = ValueType::Graph;

    fn from_value(value: Box<dyn Any>) -> Result<Self> {
        downcast_value::<GraphSource>(value).try_into()
    }
}

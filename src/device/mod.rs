//! Finding devices, ranking them, and choosing among them.

mod description;
mod discover;
mod rank;
mod select;

pub use description::{Device, DeviceType};
pub(crate) use discover::offline_device;
#[cfg(feature = "targets")]
pub(crate) use discover::offline_devices;
pub(crate) use select::Choice;
pub use select::{Selector, Want, devices};

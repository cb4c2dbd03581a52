//! What a caller or a user wants of a device.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::description::{Class, Device, DeviceType};
use super::discover::{self, Platform};
use super::rank::rank;
use crate::env;
use crate::error::{Error, Result};

/// Every device of every working driver, best first.
///
/// A card that two drivers offer is listed once, under the better driver.
pub fn devices() -> Result<Vec<Device>> {
    Choice::default().ranked(None)
}

/// A user's choice of device, as `OCLKIT_DEVICE` and `--device` take it.
///
/// It is an id; a place in [`devices`], from 0 to 99; a type (`gpu`, `cpu`, `accelerator`, `custom`, `discrete`,
/// `integrated`); or any part of a device, vendor, platform or driver name, in
/// any letter case. It parses from a string, so it can be the type of a
/// command-line option.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selector(String);

impl Selector {
    /// Whether this selects the device.
    pub fn matches(&self, device: &Device) -> bool {
        if let Ok(place @ 0..100) = self.0.parse::<usize>() {
            return devices().is_ok_and(|all| all.get(place) == Some(device));
        }
        match &*self.0.to_lowercase() {
            kind @ ("gpu" | "cpu" | "accelerator" | "custom") => {
                *kind == device.device_type.to_string()
            }
            "discrete" => device.class == Class::Discrete,
            "integrated" => device.class == Class::Integrated,
            id if id == device.id => true,
            part => [
                &*device.name,
                &device.vendor,
                &device.platform,
                device.driver.name,
            ]
            .iter()
            .any(|name| contains(name, part)),
        }
    }

    /// Whether this names the driver, alone or as the start of an id.
    fn names(&self, platform: &Platform) -> bool {
        let first = self.0.split('-').next().unwrap_or_default();
        first.eq_ignore_ascii_case(platform.driver.name)
    }
}

fn contains(name: &str, part: &str) -> bool {
    name.to_lowercase().contains(&*part.to_lowercase())
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "" => Err(Error::Invalid("the device selector is empty".into())),
            text => Ok(Self(text.into())),
        }
    }
}

impl From<&Device> for Selector {
    fn from(device: &Device) -> Self {
        Self(device.id.clone())
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Something to [require](crate::OpenClBuilder::require) or
/// [prefer](crate::OpenClBuilder::prefer) of a device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Want {
    /// This type.
    Type(DeviceType),
    /// A vendor whose name holds this, in any letter case. `amd` finds AMD's long name too.
    Vendor(String),
    /// At least this OpenCL version.
    Version(u32, u32),
    /// This extension.
    Extension(String),
    /// Double precision.
    Double,
    /// Images.
    Images,
    /// At least this many bytes of global memory.
    Memory(u64),
}

impl Want {
    /// Whether the device has it.
    pub fn matches(&self, device: &Device) -> bool {
        match self {
            Self::Type(wanted) => device.device_type == *wanted,
            Self::Vendor(part) => {
                let short = device.vendor.replace("Advanced Micro Devices", "AMD");
                contains(&device.vendor, part) || contains(&short, part)
            }
            Self::Version(major, minor) => device.version >= (*major, *minor),
            Self::Extension(name) => device.has_extension(name),
            Self::Double => device.double,
            Self::Images => device.images,
            Self::Memory(bytes) => device.memory >= *bytes,
        }
    }
}

impl fmt::Display for Want {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type(device_type) => write!(f, "type {device_type}"),
            Self::Vendor(part) => write!(f, "vendor `{part}`"),
            Self::Version(major, minor) => write!(f, "OpenCL {major}.{minor}"),
            Self::Extension(name) => write!(f, "extension {name}"),
            Self::Double => write!(f, "double precision"),
            Self::Images => write!(f, "images"),
            Self::Memory(bytes) => write!(f, "{bytes} bytes of memory"),
        }
    }
}

type Filter = Arc<dyn Fn(&Device) -> bool + Send + Sync>;

/// Everything that has a say in which device is used.
#[derive(Clone, Default)]
pub(crate) struct Choice {
    pub selector: Option<Selector>,
    pub required: Vec<Want>,
    pub preferred: Vec<Want>,
    pub filters: Vec<Filter>,
}

impl Choice {
    /// The devices that will do, best first. The list is never empty.
    pub fn candidates(&self) -> Result<Vec<Device>> {
        let selector = env::setting(self.selector.clone(), "OCLKIT_DEVICE", str::parse)?;
        self.ranked(selector.as_ref())
    }

    fn ranked(&self, selector: Option<&Selector>) -> Result<Vec<Device>> {
        let platforms = Platform::all();
        // A selector that names a driver is answered by it, and the others are not started.
        let named = (platforms.iter()).filter(|p| selector.is_some_and(|s| s.names(p)));
        let mut chosen = self.among(&discover::devices(named), selector);
        if chosen.is_empty() {
            let all = discover::devices(&platforms);
            if all.is_empty() {
                return Err(discover::no_driver(&platforms));
            }
            chosen = self.among(&all, selector);
            if chosen.is_empty() {
                return Err(self.no_match(&all, selector));
            }
        }
        Ok(chosen)
    }

    pub(super) fn among(&self, all: &[Device], selector: Option<&Selector>) -> Vec<Device> {
        let kept = (all.iter())
            .filter(|device| selector.is_none_or(|selector| selector.matches(device)))
            .filter(|device| self.required.iter().all(|want| want.matches(device)))
            .filter(|device| self.filters.iter().all(|filter| filter(device)));
        rank(kept.cloned().collect(), |device| {
            self.preferred.iter().filter(|w| w.matches(device)).count()
        })
    }

    fn no_match(&self, all: &[Device], selector: Option<&Selector>) -> Error {
        let selector = selector.map(|selector| format!("the selector `{selector}`"));
        let required = (self.required.iter()).map(|want| format!("the requirement of {want}"));
        let filter = (!self.filters.is_empty()).then(|| "the program's filter".into());
        let wanted: Vec<_> = selector.into_iter().chain(required).chain(filter).collect();
        Error::NoDevice {
            wanted: wanted.join(" and "),
            devices: all.iter().map(Device::to_string).collect(),
        }
    }
}

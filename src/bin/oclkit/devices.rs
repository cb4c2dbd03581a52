//! `oclkit devices`

use anyhow::Result;
use oclkit::Device;
use serde::Serialize;

use crate::options::DeviceOptions;
use crate::output::{print, print_json};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    device: DeviceOptions,
}

pub fn run(args: &Args) -> Result<()> {
    let mut devices = crate::start_drivers(oclkit::devices)?;
    let selected = args.device.builder().candidates()?.remove(0);
    // A card's second driver is listed only when it is asked for, and has no number.
    let ranked = devices.len();
    let numbers = (0..).map(|index| (index < ranked).then_some(index));
    if !devices.contains(&selected) {
        devices.push(selected.clone());
    }
    if args.json {
        let rows = numbers
            .zip(&devices)
            .map(|(index, device)| Row::new(index, device, *device == selected));
        return print_json(&rows.collect::<Vec<_>>());
    }
    for (index, device) in numbers.zip(&devices) {
        let mark = if *device == selected { '*' } else { ' ' };
        let Device { id, name, .. } = device;
        let number = index
            .map(|index| format!("  (--device {index})"))
            .unwrap_or_default();
        let (major, minor) = device.version;
        print(format_args!(
            "{mark} {id}  {name}{number}\n    {} {}, OpenCL {major}.{minor}\n    {}",
            device.platform, device.driver_version, device.reason
        ))?;
    }
    Ok(())
}

#[derive(Serialize)]
struct Row<'a> {
    index: Option<usize>,
    id: &'a str,
    name: &'a str,
    platform: &'a str,
    r#type: String,
    selected: bool,
    reason: &'a str,
    vendor: &'a str,
    driver_version: &'a str,
    version: String,
    compute_units: u32,
    memory: u64,
    double: bool,
    images: bool,
    extensions: &'a [String],
}

impl<'a> Row<'a> {
    fn new(index: Option<usize>, device: &'a Device, selected: bool) -> Self {
        Self {
            index,
            id: &device.id,
            name: &device.name,
            platform: &device.platform,
            r#type: device.device_type.to_string(),
            selected,
            reason: &device.reason,
            vendor: &device.vendor,
            driver_version: &device.driver_version,
            version: format!("{}.{}", device.version.0, device.version.1),
            compute_units: device.compute_units,
            memory: device.memory,
            double: device.double,
            images: device.images,
            extensions: &device.extensions,
        }
    }
}

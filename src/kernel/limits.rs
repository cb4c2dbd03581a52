//! The rules that a launch must keep on one device, and the words for one that does not.
//!
//! Rules whose breach kills a driver, or that some driver does not enforce, are checked before
//! the launch. The others are looked into only once the driver has refused it.

use ocl::core::Kernel;
use ocl::ffi;

use super::arg::RawArg;
use super::range::Range;
use crate::device::Device;
use crate::error::{Error, ErrorCode, Result};
use crate::sys::{self, kernel::Sizes, kernel::WorkGroup};

/// NVIDIA adds a few bytes to a kernel's local memory that do not count against the limit.
const LOCAL_MEMORY_SLACK: u64 = 16;

#[derive(Clone)]
pub(super) struct Limits {
    kernel: String,
    pub device: Device,
    pub group: WorkGroup,
    /// Why no launch can succeed, if none can.
    pub obstacle: Option<String>,
}

impl Limits {
    pub fn new(kernel: &Kernel, name: &str, device: &Device) -> Result<Self> {
        let mut group = sys::kernel::work_group(kernel, device.handle)?;
        if device.workarounds.local_memory_counted_twice {
            group.local_memory /= 2;
        }
        let obstacle = obstacle(&group, device)
            .map(|why| format!("kernel `{name}` can never launch on {}: {why}", device.name));
        Ok(Self {
            kernel: name.into(),
            device: device.clone(),
            group,
            obstacle,
        })
    }

    /// The sizes to give the driver, unless there is no work.
    #[inline(always)]
    pub fn admit(&self, range: &Range, args: &[RawArg]) -> Result<Option<Sizes>> {
        let sizes = range
            .sizes(self.group.required_size)
            .map_err(|why| self.wrong_range(why))?;
        if product(sizes.global) == 0 {
            return Ok(None);
        }
        let is_ordinary = self.obstacle.is_none()
            && product(sizes.global) <= u32::MAX as usize
            && sizes.local.is_none_or(|local| {
                product(local) <= self.device.max_work_group_size
                    && self
                        .group
                        .required_size
                        .is_none_or(|required| required == local)
            });
        if !is_ordinary {
            self.check_sizes(sizes)?;
        }
        let mut total = 0usize;
        for (index, &arg) in args.iter().enumerate() {
            if let RawArg::Local(size) = arg {
                total = total.saturating_add(size);
                if size == 0
                    || self.group.local_memory.saturating_add(total as u64)
                        > self.device.local_memory
                {
                    return Err(self.wrong_local(index, size, total));
                }
            }
        }
        Ok(Some(sizes))
    }

    #[cold]
    fn check_sizes(&self, sizes: Sizes) -> Result<()> {
        if let Some(obstacle) = &self.obstacle {
            return Err(Error::Invalid(obstacle.clone()));
        }
        let (workarounds, max) = (&self.device.workarounds, self.device.max_work_group_size);
        let refuse = |rule: &str, code| Err(self.refusal(&sizes, rule, ErrorCode(code)));
        let group_size = sizes.local.map_or(max, product);
        if let Some(required) = self
            .group
            .required_size
            .filter(|&it| Some(it) != sizes.local)
        {
            let rule = format!("its `reqd_work_group_size` is {required:?}");
            return refuse(&rule, ffi::CL_INVALID_WORK_GROUP_SIZE);
        }
        if group_size > max {
            let rule = format!("a group has {group_size} work-items, and the device allows {max}");
            return refuse(&rule, ffi::CL_INVALID_WORK_GROUP_SIZE);
        }
        let too_large = |count: usize| count > u32::MAX as usize;
        if workarounds.global_size_is_32_bit && sizes.global.into_iter().any(too_large) {
            let rule = format!("the driver allows at most {} in each dimension", u32::MAX);
            return refuse(&rule, ffi::CL_INVALID_GLOBAL_WORK_SIZE);
        }
        if workarounds.group_count_is_32_bit && too_large(product(sizes.global) / group_size) {
            let rule = format!("the driver allows at most {} work-groups", u32::MAX);
            return refuse(&rule, ffi::CL_INVALID_GLOBAL_WORK_SIZE);
        }
        Ok(())
    }

    /// Restates the driver's refusal of a launch with the rule that it broke, if we can find one.
    #[cold]
    pub fn explain(&self, error: Error, sizes: &Sizes) -> Error {
        let Error::Api {
            call: "clEnqueueNDRangeKernel",
            code,
        } = error
        else {
            return error;
        };
        let rule = match code.0 {
            ffi::CL_INVALID_WORK_GROUP_SIZE | ffi::CL_INVALID_WORK_ITEM_SIZE => {
                self.broken_rule(sizes)
            }
            ffi::CL_OUT_OF_RESOURCES => self.too_large_for_kernel(sizes),
            ffi::CL_INVALID_GLOBAL_WORK_SIZE => Some("it is too large for the device".into()),
            ffi::CL_INVALID_GLOBAL_OFFSET => Some("its offset is too large for the device".into()),
            _ => None,
        };
        rule.map_or(error, |rule| self.refusal(sizes, &rule, code))
    }

    /// A rule for the local size that these sizes break. Not every driver insists on each.
    pub fn broken_rule(&self, sizes: &Sizes) -> Option<String> {
        let max_sizes =
            sys::device::device_info(self.device.handle, ffi::CL_DEVICE_MAX_WORK_ITEM_SIZES);
        let mut sides = sizes
            .local?
            .into_iter()
            .zip(max_sizes.ok()?.words())
            .zip(sizes.global)
            .enumerate();
        let broken = sides.find_map(|(dimension, ((local, max), global))| {
            if local > max {
                Some(format!(
                    "the device allows groups of at most {max} in dimension {dimension}"
                ))
            } else {
                (!global.is_multiple_of(local)).then(|| {
                    let next = global.next_multiple_of(local);
                    format!(
                        "{local} does not divide {global}; `Range::round_up` would make it {next}"
                    )
                })
            }
        });
        broken.or_else(|| self.too_large_for_kernel(sizes))
    }

    /// Some drivers run larger groups than they say a kernel allows, so this is not checked first.
    fn too_large_for_kernel(&self, sizes: &Sizes) -> Option<String> {
        let (size, max) = (product(sizes.local?), self.group.max_size);
        (size > max).then(|| format!("a group has {size} work-items, and this kernel allows {max}"))
    }

    fn refusal(&self, sizes: &Sizes, rule: &str, code: ErrorCode) -> Error {
        let list = |all: [usize; 3]| format!("{:?}", &all[..sizes.dimensions as usize]);
        let groups = sizes
            .local
            .map(|local| format!(" in groups of {}", list(local)));
        Error::Invalid(format!(
            "kernel `{}` cannot launch over {}{}: {rule} ({})",
            self.kernel,
            list(sizes.global),
            groups.unwrap_or_default(),
            code.name()
        ))
    }

    #[cold]
    fn wrong_range(&self, why: &str) -> Error {
        Error::Invalid(format!(
            "kernel `{}` cannot launch over this range: {why}",
            self.kernel
        ))
    }

    #[cold]
    fn wrong_local(&self, index: usize, size: usize, total: usize) -> Error {
        let (name, own, max) = (
            &self.kernel,
            self.group.local_memory,
            self.device.local_memory,
        );
        let asks =
            format!("argument {index} of kernel `{name}` asks for {size} bytes of local memory");
        Error::Invalid(match size {
            0 => format!("{asks}, and must ask for at least 1"),
            _ => format!(
                "{asks}. Such arguments now need {total} and the kernel itself {own}, but the device has {max}"
            ),
        })
    }
}

#[inline]
fn product(sizes: [usize; 3]) -> usize {
    sizes.into_iter().fold(1, usize::saturating_mul)
}

fn obstacle(group: &WorkGroup, device: &Device) -> Option<String> {
    let (local, private) = (group.local_memory, group.private_memory);
    let max_group = device.max_work_group_size;
    if local > device.local_memory + LOCAL_MEMORY_SLACK {
        let max = device.local_memory;
        Some(format!(
            "it needs {local} bytes of local memory, and the device has {max}"
        ))
    } else if let Some(max) = device
        .workarounds
        .max_private_memory
        .filter(|&max| private > max)
    {
        Some(format!(
            "a work-item needs {private} bytes of private memory, and the driver allows {max}"
        ))
    } else {
        let required = group.required_size.filter(|&it| product(it) > max_group)?;
        Some(format!(
            "its `reqd_work_group_size` of {required:?} is {} work-items, and the device allows {max_group}",
            product(required)
        ))
    }
}

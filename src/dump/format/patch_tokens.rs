//! The figures in the older binaries of Intel's GPU driver: a header, then for each kernel a
//! header, its name, its heaps and a list of "patch tokens". All are 32-bit words.

use crate::dump::data::{Dump, KernelDump};

const PROGRAM_HEADER: usize = 28;
const KERNEL_HEADER: usize = 40;
const ALLOCATE_LOCAL_SURFACE: u64 = 15;
const MEDIA_VFE_STATE: u64 = 18;
const EXECUTION_ENVIRONMENT: u64 = 23;

fn word(bytes: &[u8], index: usize) -> Option<u64> {
    let word = bytes.as_chunks().0.get(index)?;
    Some(u32::from_le_bytes(*word).into())
}

/// Takes the first `length` bytes off `rest`.
fn take<'a>(rest: &mut &'a [u8], length: u64) -> Option<&'a [u8]> {
    rest.split_off(..usize::try_from(length).ok()?)
}

/// Adds each kernel and its figures. `None` if the binary is malformed.
pub(super) fn add_metadata(mut rest: &[u8], dump: &mut Dump) -> Option<()> {
    let header = rest.split_off(..PROGRAM_HEADER)?;
    let (kernel_count, tokens_size) = (word(header, 4)?, word(header, 6)?);
    take(&mut rest, tokens_size)?;
    for _ in 0..kernel_count {
        let header = rest.split_off(..KERNEL_HEADER)?;
        let (name_size, tokens_size) = (word(header, 3)?, word(header, 4)?);
        let heaps_size = (5..9).flat_map(|index| word(header, index)).sum();
        let name = String::from_utf8_lossy(take(&mut rest, name_size)?);
        take(&mut rest, heaps_size)?;
        let tokens = take(&mut rest, tokens_size)?;
        if let Some(kernel) = dump.kernel(name.trim_end_matches('\0')) {
            add_tokens(tokens, kernel)?;
        }
    }
    Some(())
}

fn add_tokens(mut rest: &[u8], kernel: &mut KernelDump) -> Option<()> {
    (kernel.spill_bytes, kernel.local_bytes) = (Some(0), Some(0));
    while !rest.is_empty() {
        // A token begins with its kind, and a size that includes these two words.
        let (kind, size) = (word(rest, 0)?, word(rest, 1)?);
        let fields = take(&mut rest, size)?.get(8..)?;
        let field = |index| word(fields, index);
        match kind {
            ALLOCATE_LOCAL_SURFACE => kernel.local_bytes = field(1),
            MEDIA_VFE_STATE => kernel.spill_bytes = field(1),
            EXECUTION_ENVIRONMENT => {
                let required = [field(0)?, field(1)?, field(2)?];
                kernel.required_work_group = (required[0] > 0).then_some(required);
                kernel.work_group_multiple = field(3);
                kernel.registers = field(20);
            }
            _ => {}
        }
    }
    Some(())
}

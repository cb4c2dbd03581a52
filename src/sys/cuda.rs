//! PTX to machine code, through the `libcuda` that comes with NVIDIA's driver.

use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use super::library::{Library, function, name};
use crate::error::{Error, Result};
use crate::sync::lock;

type Handle = *mut c_void;

/// Options for the assembler.
#[derive(Clone, Copy, Default)]
pub(crate) struct JitOptions {
    pub max_registers: Option<usize>,
    pub level: Option<usize>,
}

/// NVIDIA's OpenCL driver has loaded it.
static CUDA: Library = Library::new(if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
});

/// Calls a CUDA function. Each argument comes with its type in `cuda.h`.
macro_rules! cuda {
    ($name:ident($($value:expr => $type:ty),*)) => {
        match CUDA.address(name!($name)) {
            Ok(address) => check(
                stringify!($name),
                function::<unsafe extern "system" fn($($type),*) -> i32>(address)($($value),*),
            ),
            Err(error) => Err(error),
        }
    };
}

fn check(call: &str, code: i32) -> Result<()> {
    match code {
        0 => Ok(()),
        _ => Err(Error::Driver(format!(
            "{call} failed with CUDA error {code}"
        ))),
    }
}

/// The CUDA context of the card with this UUID. Making one takes 120 ms, so it is kept.
fn context(uuid: [u8; 16]) -> Result<Handle> {
    static KEPT: Mutex<Vec<([u8; 16], usize)>> = Mutex::new(Vec::new());
    let mut kept = lock(&KEPT);
    if let Some(&(_, context)) = kept.iter().find(|(other, _)| *other == uuid) {
        return Ok(context as Handle);
    }
    // SAFETY: each pointer is to a local of the type that the function writes.
    unsafe {
        let (mut count, mut card, mut found, mut context) = (0, 0, [0; 16], null_mut());
        cuda!(cuInit(0 => u32))?;
        cuda!(cuDeviceGetCount(&mut count => *mut i32))?;
        for index in 0..count {
            cuda!(cuDeviceGet(&mut card => *mut i32, index => i32))?;
            cuda!(cuDeviceGetUuid(&mut found => *mut [u8; 16], card => i32))?;
            if found == uuid {
                cuda!(cuDevicePrimaryCtxRetain(&mut context => *mut Handle, card => i32))?;
                kept.push((uuid, context as usize));
                return Ok(context);
            }
        }
    }
    Err(Error::Driver("CUDA does not see this device".into()))
}

/// Compiles PTX, with its final NUL, for the card with this UUID.
pub(crate) fn cubin(ptx: &[u8], uuid: Option<[u8; 16]>, jit: JitOptions) -> Result<Vec<u8>> {
    const CU_JIT_MAX_REGISTERS: u32 = 0;
    const CU_JIT_OPTIMIZATION_LEVEL: u32 = 7;
    let (Some(uuid), Some(0)) = (uuid, ptx.last()) else {
        return Err(Error::Driver("not PTX of a card with a UUID".into()));
    };
    let options = [
        (CU_JIT_MAX_REGISTERS, jit.max_registers),
        (CU_JIT_OPTIMIZATION_LEVEL, jit.level),
    ];
    let options = options.into_iter();
    let (names, mut values): (Vec<_>, Vec<_>) = options
        .filter_map(|(name, value)| Some((name, value?)))
        .unzip();
    let context = context(uuid)?;
    // SAFETY: the options outlive the link, the text ends in NUL, and the pop undoes our push.
    unsafe {
        cuda!(cuCtxPushCurrent_v2(context => Handle))?;
        let mut link = null_mut();
        let made = cuda!(cuLinkCreate_v2(
            values.len() as u32 => u32, names.as_ptr() => *const u32,
            values.as_mut_ptr() => *mut usize, &mut link => *mut Handle
        ));
        let cubin = made.and_then(|()| {
            let linked = complete(link, ptx);
            cuda!(cuLinkDestroy(link => Handle)).and(linked)
        });
        cuda!(cuCtxPopCurrent_v2(&mut null_mut() => *mut Handle)).and(cubin)
    }
}

/// # Safety
/// The link must be live, and the text must end in NUL.
unsafe fn complete(link: Handle, ptx: &[u8]) -> Result<Vec<u8>> {
    const CU_JIT_INPUT_PTX: u32 = 1;
    let (mut image, mut size) = (null(), 0);
    // SAFETY: the caller's promise, and the image is copied while the link that owns it lives.
    unsafe {
        cuda!(cuLinkAddData_v2(
            link => Handle, CU_JIT_INPUT_PTX => u32, ptx.as_ptr() => *const u8,
            ptx.len() => usize, c"program".as_ptr() => *const c_char,
            0 => u32, null() => *const u32, null() => *const usize
        ))?;
        cuda!(cuLinkComplete(link => Handle, &mut image => *mut *const u8, &mut size => *mut usize))?;
        Ok(std::slice::from_raw_parts(image, size).to_vec())
    }
}

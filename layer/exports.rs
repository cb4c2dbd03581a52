//! The two ways into this library: as a layer, and as a stand-in for a loader that has no layers.
//!
//! The engine's own OpenCL calls are linked to these functions too.

use std::panic::{AssertUnwindSafe, catch_unwind};

use oclkit::ocl::ffi::{CL_INVALID_OPERATION, CL_INVALID_VALUE, CL_SUCCESS};

use crate::entry_points::Ptr;
use crate::table::{hooks, next};
use crate::{engine, info, profile, start};

/// The functions of `cl_icd_dispatch`, in its order.
const DISPATCH: &str = include_str!("dispatch.txt");

macro_rules! export {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $ret:ty;)*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "system" fn $name($($arg: $type),*) -> $ret {
                start::as_stand_in();
                if let Some(hook) = hooks::$name.get()
                    && !engine::is_inside()
                    // SAFETY: the caller vouches for the arguments.
                    && let Ok(result) = catch_unwind(AssertUnwindSafe(|| unsafe { hook($($arg),*) }))
                {
                    return result;
                }
                // SAFETY: as above.
                unsafe { next::$name($($arg),*) }
            }
        )*

        /// Our function of this name, if it has a hook.
        fn hooked(name: &str) -> Option<Ptr> {
            match name {
                $(stringify!($name) => hooks::$name.get().map(|_| $name as Ptr),)*
                _ => None,
            }
        }
    };
}

entry_points!(export);

#[unsafe(no_mangle)]
unsafe extern "system" fn clGetLayerInfo(what: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32 {
    const CL_LAYER_API_VERSION: u32 = 0x4240;
    const CL_LAYER_NAME: u32 = 0x4241;
    // SAFETY: the loader vouches for the pointers.
    let reply = unsafe { info::Reply::new(size, value, size_ret) };
    match what {
        CL_LAYER_API_VERSION => reply.send(&100_u32.to_ne_bytes()),
        CL_LAYER_NAME => reply.send(b"oclkit\0"),
        _ => CL_INVALID_VALUE,
    }
}

/// Takes the loader's table, and gives it one in which only the hooked functions are ours. So a
/// launch costs nothing unless it is profiled.
#[unsafe(no_mangle)]
unsafe extern "system" fn clInitLayer(
    count: u32,
    target: *const Ptr,
    count_ret: *mut u32,
    table_ret: *mut *const Ptr,
) -> i32 {
    if count == 0 || target.is_null() || count_ret.is_null() || table_ret.is_null() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the loader's table has so many functions.
    let mut table = unsafe { std::slice::from_raw_parts(target, count as usize) }.to_vec();
    let find = |name: &str| {
        let mut all = DISPATCH.split_whitespace().zip(&table);
        (all.find(|(own, _)| *own == name)).map_or(std::ptr::null_mut(), |(_, &found)| found)
    };
    // A process may have a second loader. It goes without this layer.
    // SAFETY: `DISPATCH` gives each function of the table its name.
    if !unsafe { start::as_layer(&find) } {
        return CL_INVALID_OPERATION;
    }
    for (name, function) in DISPATCH.split_whitespace().zip(&mut table) {
        *function = hooked(name).unwrap_or(*function);
    }
    // SAFETY: the loader vouches for both pointers, and the table is never freed.
    unsafe { (*count_ret, *table_ret) = (count, table.leak().as_ptr()) };
    CL_SUCCESS
}

/// Recent versions of Khronos's loader call only this one.
#[unsafe(no_mangle)]
unsafe extern "system" fn clInitLayerWithProperties(
    count: u32,
    target: *const Ptr,
    count_ret: *mut u32,
    table_ret: *mut *const Ptr,
    _properties: Ptr,
) -> i32 {
    // SAFETY: the loader's promises are the same.
    unsafe { clInitLayer(count, target, count_ret, table_ret) }
}

/// That loader calls this as the process exits, before it unloads the drivers.
#[unsafe(no_mangle)]
extern "system" fn clDeinitLayer() -> i32 {
    profile::collect(None);
    CL_SUCCESS
}

//! Notes what each program is made from, and how long it lives. All arguments are the
//! application's, and are read only after the driver has accepted them.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::slice;

use oclkit::internal::foreign::Code;
use oclkit::ocl::ffi::CL_SUCCESS;

use super::registry;
use crate::entry_points::Ptr;
use crate::info;
use crate::table::next;

pub unsafe fn with_source(
    context: Ptr,
    count: u32,
    strings: Ptr,
    lengths: Ptr,
    code: *mut i32,
) -> Ptr {
    // SAFETY: each string has its length, or else ends in NUL.
    unsafe {
        let program = next::clCreateProgramWithSource(context, count, strings, lengths, code);
        if !program.is_null() {
            let lengths = info::list::<usize>(count, lengths).unwrap_or_default();
            let piece = |(index, &start): (usize, &Ptr)| match lengths.get(index) {
                _ if start.is_null() => None,
                Some(&length @ 1..) => Some(slice::from_raw_parts(start.cast(), length)),
                _ => Some(CStr::from_ptr(start.cast()).to_bytes()),
            };
            let strings = info::list(count, strings).unwrap_or_default();
            let pieces: Option<Vec<&[u8]>> = strings.iter().enumerate().map(piece).collect();
            // Drivers differ over what follows a NUL in a piece, so none may hide in the joints.
            let is_plain =
                |pieces: &Vec<&[u8]>| pieces.len() == 1 || !pieces.iter().any(|it| it.contains(&0));
            let text = pieces.filter(is_plain).map(|pieces| pieces.concat().into());
            registry::add(program, text.map_or(Code::Other, Code::Source));
        }
        program
    }
}

pub unsafe fn with_il(context: Ptr, module: Ptr, length: usize, code: *mut i32) -> Ptr {
    // SAFETY: the module has that length.
    unsafe {
        let program = next::clCreateProgramWithIL(context, module, length, code);
        if !program.is_null() && !module.is_null() {
            let module = slice::from_raw_parts(module.cast(), length).into();
            let constants = BTreeMap::new();
            registry::add(program, Code::Spirv { module, constants });
        }
        program
    }
}

pub unsafe fn with_binary(
    context: Ptr,
    count: u32,
    devices: Ptr,
    lengths: Ptr,
    binaries: Ptr,
    statuses: Ptr,
    code: *mut i32,
) -> Ptr {
    // SAFETY: the arguments are the application's.
    let program = unsafe {
        next::clCreateProgramWithBinary(context, count, devices, lengths, binaries, statuses, code)
    };
    registry::add(program, Code::Other);
    program
}

pub unsafe fn specialise(program: Ptr, id: u32, size: usize, value: Ptr) -> i32 {
    // SAFETY: the value has that size.
    unsafe {
        let code = next::clSetProgramSpecializationConstant(program, id, size, value);
        if code == CL_SUCCESS && !value.is_null() {
            let value = slice::from_raw_parts(value.cast(), size).to_vec();
            registry::update(program, |known| {
                if let Code::Spirv { constants, .. } = &mut known.code {
                    constants.insert(id, value);
                }
            });
        }
        code
    }
}

pub unsafe fn retain(program: Ptr) -> i32 {
    // SAFETY: the handle is the application's.
    unsafe { registry::retain(program, false) }
}

pub unsafe fn release(program: Ptr) -> i32 {
    // SAFETY: the handle is the application's.
    unsafe { registry::release(program, false) }
}

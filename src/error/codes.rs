//! The name and the likely cause of every OpenCL error code.

use std::fmt;

/// What a failed OpenCL call returned. It prints with its name and likely cause.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ErrorCode(pub i32);

impl ErrorCode {
    /// The name in the C headers, such as `CL_OUT_OF_RESOURCES`.
    pub fn name(self) -> &'static str {
        self.row().1
    }

    /// What usually brings this code about.
    pub fn cause(self) -> &'static str {
        self.row().2
    }

    fn row(self) -> Row {
        let known = CODES.iter().find(|row| row.0 == self.0);
        *known.unwrap_or(&UNKNOWN)
    }
}

impl std::error::Error for ErrorCode {}

/// A code, its name and its likely cause.
type Row = (i32, &'static str, &'static str);

const UNKNOWN: Row = (
    0,
    "an unknown code",
    "it is the vendor's own; see the driver's documentation",
);

#[rustfmt::skip]
static CODES: &[Row] = &[
    (0, "CL_SUCCESS", "nothing failed"),
    (-1, "CL_DEVICE_NOT_FOUND", "the platform has no device of that type"),
    (-2, "CL_DEVICE_NOT_AVAILABLE", "the device is gone, or another process has it exclusively"),
    (-3, "CL_COMPILER_NOT_AVAILABLE", "the driver has no compiler and takes only binaries"),
    (-4, "CL_MEM_OBJECT_ALLOCATION_FAILURE", "the device is out of memory"),
    (-5, "CL_OUT_OF_RESOURCES", "too many registers or too much local memory, or an earlier kernel went out of bounds"),
    (-6, "CL_OUT_OF_HOST_MEMORY", "the host is out of memory, or the driver cannot open the device"),
    (-7, "CL_PROFILING_INFO_NOT_AVAILABLE", "the queue was made without profiling, or the command has not finished"),
    (-8, "CL_MEM_COPY_OVERLAP", "the source and the destination of a copy overlap"),
    (-9, "CL_IMAGE_FORMAT_MISMATCH", "the two images have different formats"),
    (-10, "CL_IMAGE_FORMAT_NOT_SUPPORTED", "the device lacks this channel order and type"),
    (-11, "CL_BUILD_PROGRAM_FAILURE", "the source or the options have an error"),
    (-12, "CL_MAP_FAILURE", "the region cannot be mapped into the host's address space"),
    (-13, "CL_MISALIGNED_SUB_BUFFER_OFFSET", "a sub-buffer does not start on the device's base address alignment"),
    (-14, "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST", "a command that was waited for has failed"),
    (-15, "CL_COMPILE_PROGRAM_FAILURE", "the source or the options have an error"),
    (-16, "CL_LINKER_NOT_AVAILABLE", "the driver has no linker"),
    (-17, "CL_LINK_PROGRAM_FAILURE", "a function is missing or is defined twice"),
    (-18, "CL_DEVICE_PARTITION_FAILED", "the device cannot be split that way"),
    (-19, "CL_KERNEL_ARG_INFO_NOT_AVAILABLE", "the program came from a binary, or was built without -cl-kernel-arg-info"),
    (-30, "CL_INVALID_VALUE", "a size, offset or flag is out of range"),
    (-31, "CL_INVALID_DEVICE_TYPE", "the device type is not one that OpenCL defines"),
    (-32, "CL_INVALID_PLATFORM", "the platform is missing, or is not the device's"),
    (-33, "CL_INVALID_DEVICE", "the device is not in this context or on this platform"),
    (-34, "CL_INVALID_CONTEXT", "objects of different contexts are mixed"),
    (-35, "CL_INVALID_QUEUE_PROPERTIES", "the device lacks a queue property that was asked for"),
    (-36, "CL_INVALID_COMMAND_QUEUE", "the queue is released, or an earlier kernel crashed it"),
    (-37, "CL_INVALID_HOST_PTR", "the host pointer and the memory flags disagree"),
    (-38, "CL_INVALID_MEM_OBJECT", "the buffer or image is released, or is of the wrong kind"),
    (-39, "CL_INVALID_IMAGE_FORMAT_DESCRIPTOR", "this channel order and type do not go together"),
    (-40, "CL_INVALID_IMAGE_SIZE", "the image is larger than the device allows"),
    (-41, "CL_INVALID_SAMPLER", "the argument is not a sampler"),
    (-42, "CL_INVALID_BINARY", "the binary is damaged, or is for another device or driver"),
    (-43, "CL_INVALID_BUILD_OPTIONS", "the compiler does not know one of the options"),
    (-44, "CL_INVALID_PROGRAM", "the program is released"),
    (-45, "CL_INVALID_PROGRAM_EXECUTABLE", "the program is not built for this device"),
    (-46, "CL_INVALID_KERNEL_NAME", "the program has no kernel of that name"),
    (-47, "CL_INVALID_KERNEL_DEFINITION", "the kernel's arguments differ between devices"),
    (-48, "CL_INVALID_KERNEL", "the kernel is released"),
    (-49, "CL_INVALID_ARG_INDEX", "the kernel takes fewer arguments"),
    (-50, "CL_INVALID_ARG_VALUE", "the value does not suit the argument's address space or access"),
    (-51, "CL_INVALID_ARG_SIZE", "the value's size is not the argument's, or local memory is empty"),
    (-52, "CL_INVALID_KERNEL_ARGS", "an argument has not been set"),
    (-53, "CL_INVALID_WORK_DIMENSION", "a launch has one to three dimensions"),
    (-54, "CL_INVALID_WORK_GROUP_SIZE", "the local size is too large, does not divide the global size, or is not the required one"),
    (-55, "CL_INVALID_WORK_ITEM_SIZE", "the local size is too large in one dimension"),
    (-56, "CL_INVALID_GLOBAL_OFFSET", "the offset plus the global size overflows"),
    (-57, "CL_INVALID_EVENT_WAIT_LIST", "an event to wait for is empty or released"),
    (-58, "CL_INVALID_EVENT", "the event is empty or released"),
    (-59, "CL_INVALID_OPERATION", "the device lacks the feature, or the object's state forbids the call"),
    (-60, "CL_INVALID_GL_OBJECT", "the OpenGL object does not exist or has no storage"),
    (-61, "CL_INVALID_BUFFER_SIZE", "the buffer is empty, or larger than the device's largest allocation"),
    (-62, "CL_INVALID_MIP_LEVEL", "the texture has no such level"),
    (-63, "CL_INVALID_GLOBAL_WORK_SIZE", "the global size is zero or too large"),
    (-64, "CL_INVALID_PROPERTY", "a property is unknown to the driver or is given twice"),
    (-65, "CL_INVALID_IMAGE_DESCRIPTOR", "the image's type, sizes and pitches disagree"),
    (-66, "CL_INVALID_COMPILER_OPTIONS", "the compiler does not know one of the options"),
    (-67, "CL_INVALID_LINKER_OPTIONS", "the linker does not know one of the options"),
    (-68, "CL_INVALID_DEVICE_PARTITION_COUNT", "more parts are asked for than the device has"),
    (-69, "CL_INVALID_PIPE_SIZE", "the packet size or the count is zero or too large"),
    (-70, "CL_INVALID_DEVICE_QUEUE", "the argument is not a device queue"),
    (-71, "CL_INVALID_SPEC_ID", "the module has no specialisation constant with that id"),
    (-72, "CL_MAX_SIZE_RESTRICTION_EXCEEDED", "an argument is larger than the module allows"),
    (-1000, "CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR", "the OpenGL context is on another device or driver"),
    (-1001, "CL_PLATFORM_NOT_FOUND_KHR", "no OpenCL driver is installed"),
    (-1002, "CL_INVALID_D3D10_DEVICE_KHR", "the Direct3D 10 device is another adapter's"),
    (-1003, "CL_INVALID_D3D10_RESOURCE_KHR", "the Direct3D 10 resource cannot be shared"),
    (-1004, "CL_D3D10_RESOURCE_ALREADY_ACQUIRED_KHR", "the resource is acquired twice"),
    (-1005, "CL_D3D10_RESOURCE_NOT_ACQUIRED_KHR", "the resource is used before it is acquired"),
    (-1006, "CL_INVALID_D3D11_DEVICE_KHR", "the Direct3D 11 device is another adapter's"),
    (-1007, "CL_INVALID_D3D11_RESOURCE_KHR", "the Direct3D 11 resource cannot be shared"),
    (-1008, "CL_D3D11_RESOURCE_ALREADY_ACQUIRED_KHR", "the resource is acquired twice"),
    (-1009, "CL_D3D11_RESOURCE_NOT_ACQUIRED_KHR", "the resource is used before it is acquired"),
    (-1010, "CL_INVALID_DX9_MEDIA_ADAPTER_KHR", "the media adapter is another device's"),
    (-1011, "CL_INVALID_DX9_MEDIA_SURFACE_KHR", "the media surface cannot be shared"),
    (-1012, "CL_DX9_MEDIA_SURFACE_ALREADY_ACQUIRED_KHR", "the surface is acquired twice"),
    (-1013, "CL_DX9_MEDIA_SURFACE_NOT_ACQUIRED_KHR", "the surface is used before it is acquired"),
    (-1057, "CL_DEVICE_PARTITION_FAILED_EXT", "the device cannot be split that way"),
    (-1058, "CL_INVALID_PARTITION_COUNT_EXT", "more parts are asked for than the device has"),
    (-1059, "CL_INVALID_PARTITION_NAME_EXT", "a compute unit is named twice or does not exist"),
    (-1092, "CL_EGL_RESOURCE_NOT_ACQUIRED_KHR", "the EGL image is used before it is acquired"),
    (-1093, "CL_INVALID_EGL_OBJECT_KHR", "the EGL image does not exist or cannot be shared"),
    (-1121, "CL_CONTEXT_TERMINATED_KHR", "the context has been terminated"),
    (-1138, "CL_INVALID_COMMAND_BUFFER_KHR", "the command buffer is released"),
    (-1139, "CL_INVALID_SYNC_POINT_WAIT_LIST_KHR", "a sync point is not of this command buffer"),
    (-1140, "CL_INCOMPATIBLE_COMMAND_QUEUE_KHR", "the queue's properties do not suit a command buffer"),
    (-1141, "CL_INVALID_MUTABLE_COMMAND_KHR", "the command is not of this command buffer"),
    (-1142, "CL_INVALID_SEMAPHORE_KHR", "the semaphore is released"),
    (-9999, "NVIDIA's illegal access", "a kernel read or wrote out of bounds"),
];

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}): {}", self.name(), self.0, self.cause())
    }
}

impl fmt::Debug for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name(), self.0)
    }
}

//! The drivers that we know by name, and what sets each apart.

use crate::env;

/// Better drivers come first: a vendor's own, then the portable ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Family {
    Nvidia,
    Amd,
    Intel,
    Apple,
    Other,
    Rusticl,
    Pocl,
    Clover,
    Oclgrind,
}

/// Each family, its short name, and a part of its platform's name.
const NAMES: [(Family, &str, &str); 8] = [
    (Family::Nvidia, "nvidia", "NVIDIA"),
    (Family::Amd, "amd", "AMD Accelerated"),
    (Family::Intel, "intel", "Intel"),
    (Family::Apple, "apple", "Apple"),
    (Family::Rusticl, "rusticl", "rusticl"),
    (Family::Pocl, "pocl", "Portable Computing Language"),
    (Family::Clover, "clover", "Clover"),
    (Family::Oclgrind, "oclgrind", "Oclgrind"),
];

/// Variables under the prefixes below that change no code, and differ between machines.
const HARMLESS: [&str; 14] = [
    "POCL_AFFINITY",
    "POCL_CACHE_DIR",
    "POCL_CPU_MAX_CU_COUNT",
    "POCL_DEBUG",
    "POCL_DEVICES",
    "POCL_KERNEL_CACHE",
    "POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES",
    "POCL_MAX_PTHREAD_COUNT",
    "POCL_MEMORY_LIMIT",
    "POCL_TRACING",
    "RUSTICL_ENABLE",
    "CL_CONFIG_CPU_FORCE_GLOBAL_MEM_SIZE",
    "CL_CONFIG_CPU_FORCE_MAX_MEM_ALLOC_SIZE",
    "CL_CONFIG_TBB_DLL_PATH",
];

impl Family {
    pub(super) fn of(platform_name: &str) -> Self {
        for &(family, _, part) in &NAMES {
            if platform_name.contains(part) {
                return family;
            }
        }
        Self::Other
    }

    pub(super) fn name(self) -> &'static str {
        for &(family, name, _) in &NAMES {
            if family == self {
                return name;
            }
        }
        "opencl"
    }

    /// The driver's own variables that may change the code that it generates.
    pub fn variables(self) -> Vec<String> {
        let prefixes: &[&str] = match self {
            Self::Nvidia => &["CUDA_FORCE_", "CUDA_DISABLE_PTX_JIT"],
            Self::Amd => &["AMD_OCL_", "HSA_OVERRIDE_GFX_VERSION", "GPU_ENABLE_WAVE32"],
            Self::Intel => &["CL_CONFIG_", "IGC_", "Inject", "Override", "NEO_Inject"],
            Self::Rusticl => &["RUSTICL_", "CLC_"],
            Self::Pocl => &["POCL_"],
            Self::Clover => &["CLOVER_"],
            Self::Oclgrind => &["OCLGRIND_BUILD_OPTIONS"],
            Self::Apple | Self::Other => &["CLVK_CLSPV_"],
        };
        env::matching(|name| {
            prefixes.iter().any(|&prefix| name.starts_with(prefix)) && !HARMLESS.contains(&name)
        })
    }
}

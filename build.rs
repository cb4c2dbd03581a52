//! Decides what `-lOpenCL` means, which `ocl` and other bindings pass to the linker.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed=dynamic");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    println!("cargo::rustc-link-search=native={}", folder.display());

    let (os, arch) = (cargo("CARGO_CFG_TARGET_OS"), cargo("CARGO_CFG_TARGET_ARCH"));
    // Other targets link the loader as usual. On macOS it is part of the system.
    let can_forward = matches!(
        (&*os, &*arch),
        ("linux" | "windows", "x86_64" | "aarch64") | ("linux", "x86" | "arm" | "riscv64")
    );
    if cfg!(feature = "dynamic") && can_forward {
        let msvc = cargo("CARGO_CFG_TARGET_ENV") == "msvc";
        compile_forwarders(&folder.join(if msvc { "OpenCL.lib" } else { "libOpenCL.a" }))?;
    } else if os == "linux" {
        // `libOpenCL.so` is a symlink that only the loader's development package has.
        // A linker script under that name does the same.
        fs::write(folder.join("libOpenCL.so"), "INPUT(-l:libOpenCL.so.1)\n")?;
    }
    link_layer_as_library(&folder)
}

/// Makes the program `oclkit-layer` a shared library, where `oclkit run` can work.
fn link_layer_as_library(folder: &Path) -> io::Result<()> {
    println!("cargo::rerun-if-changed=layer/exports.map");
    println!("cargo::rustc-check-cfg=cfg(layer)");
    // Under LTO the thread-local variables of `std` become a program's, which no library can have.
    let lto = format!("CARGO_PROFILE_{}_LTO", cargo("PROFILE").to_uppercase());
    println!("cargo::rerun-if-env-changed={lto}");
    let has_lto = env::var(lto).is_ok_and(|value| !matches!(&*value, "false" | "off"));
    let is_static = env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|it| it.contains("crt-static"));
    let is_glibc =
        cargo("CARGO_CFG_TARGET_OS") == "linux" && cargo("CARGO_CFG_TARGET_ENV") == "gnu";
    if !cfg!(feature = "cli") || !is_glibc || is_static || has_lto {
        return Ok(());
    }
    println!("cargo::rustc-cfg=layer");
    // Cargo remembers these arguments even if the source moves, so they name a copy.
    let script = folder.join("exports.map");
    fs::write(&script, fs::read("layer/exports.map")?)?;
    let exports = format!("--version-script={}", script.display());
    // The engine's OpenCL calls must reach the layer's own functions, and it must stay loaded.
    for argument in [
        "-shared",
        "-Wl,-Bsymbolic,-z,nodelete",
        "-Xlinker",
        &exports,
    ] {
        println!("cargo::rustc-link-arg-bin=oclkit-layer={argument}");
    }
    Ok(())
}

/// Compiles `dynamic/` into a static library that stands in for the loader.
///
/// As a module of oclkit, that code would be missing from a program that depends on oclkit but
/// calls only `ocl`, since rustc links no crate that is not used.
fn compile_forwarders(library: &Path) -> io::Result<()> {
    let flags = cargo("CARGO_ENCODED_RUSTFLAGS");
    let status = Command::new(cargo("RUSTC"))
        .args(flags.split_terminator('\x1f'))
        .args(["dynamic/lib.rs", "--crate-name=oclkit_dynamic"])
        .args(["--edition=2024", "--cap-lints=allow"])
        // An rlib is an ordinary archive, and unlike a staticlib it holds no copy of `core`.
        .args(["--crate-type=rlib", "--target", &cargo("TARGET")])
        // In every profile, each function must be one jump, with no path that panics.
        .args(["-Copt-level=3", "-Ccodegen-units=1", "-Cpanic=abort"])
        .arg("-Cdebug-assertions=no")
        // Machine code alone, which every linker can read.
        .args(["-Clto=no", "-Clinker-plugin-lto=no", "-Cembed-bitcode=no"])
        // Any other output that the flags ask for, such as `--emit=asm`, goes beside it.
        .arg(format!("--emit=link={}", library.display()))
        .arg("--out-dir")
        .arg(cargo("OUT_DIR"))
        .status()?;
    if !status.success() {
        println!("cargo::error=rustc could not compile the feature `dynamic` for this target");
    }
    Ok(())
}

/// A variable that cargo sets for build scripts.
fn cargo(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}

//! Other projects' kernels beside a plain build. `scripts/test-real-code` fetches and runs them.

mod common;

use std::ffi::CString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use common::*;
use oclkit::CacheStatus::{Hit, Miss};
use oclkit::ocl::core::{self, ProgramInfo};
use oclkit::{Error, OpenCl, ocl};

/// A folder of the unpacked Debian packages.
fn unpacked(folder: &str) -> PathBuf {
    let root = std::env::var_os("REAL_CODE").expect("REAL_CODE names the packages' folder");
    Path::new(&root).join(folder)
}

fn is_sample() -> bool {
    std::env::var_os("SAMPLE").is_some()
}

/// The `.cl` files under a folder, sorted.
fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths
        .flat_map(|path| {
            if path.is_dir() {
                sources(&path)
            } else {
                vec![path]
            }
        })
        .filter(|path| path.extension().is_some_and(|ending| ending == "cl"))
        .collect();
    files.sort();
    files
}

/// Builds with `clBuildProgram` and creates the kernels. Returns how many there are.
fn plain(cl: &OpenCl, file: &Path, options: &str) -> Option<usize> {
    let source = [CString::new(fs::read(file).unwrap()).unwrap()];
    let (device, options) = ([cl.queue().device()], CString::new(options).unwrap());
    let program = ocl::Program::with_source(cl.context(), &source, Some(&device), &options).ok()?;
    let names = program.info(ProgramInfo::KernelNames).ok()?.to_string();
    let names = names.split(';').filter(|name| !name.is_empty());
    let kernels = names.map(|name| core::create_kernel(program.as_core(), name).ok());
    Some(kernels.collect::<Option<Vec<_>>>()?.len())
}

/// Builds through the cache, which must answer with `status`, and creates the kernels.
fn ours(cl: &OpenCl, file: &Path, options: &str, status: oclkit::CacheStatus) -> Option<usize> {
    let program = match cl.program().file(file).options(options).build() {
        Err(Error::Build(_)) => return None,
        built => built.unwrap(),
    };
    let found = (program.cache_status(), program.uncached_reason());
    assert_eq!(found, (status, None), "{}", file.display());
    Some(program.create_kernels().unwrap().len())
}

/// Each file builds and then hits, or fails, as under a plain build.
fn compare(project: &str, files: &[PathBuf], options: impl Fn(&Path) -> String) {
    let step = if is_sample() { files.len() / 6 } else { 1 };
    let (mut built, mut failed) = (0, 0);
    for file in files.iter().step_by(step) {
        // Some files are copies of others, so each has a cache of its own.
        let (sandbox, options) = (Sandbox::new(), options(file));
        let cl = sandbox.cl();
        let expected = plain(&cl, file, &options);
        assert_eq!(
            ours(&cl, file, &options, Miss),
            expected,
            "{}",
            file.display()
        );
        if expected.is_some() {
            assert_eq!(
                ours(&cl, file, &options, Hit),
                expected,
                "{}",
                file.display()
            );
        }
        *(if expected.is_some() {
            &mut built
        } else {
            &mut failed
        }) += 1;
    }
    println!("{project}: {built} build and hit, and {failed} fail, as under a plain build");
    assert!(built > 0);
}

#[test]
#[ignore = "needs Debian's packages"]
fn piglit() {
    compare("piglit", &sources(&unpacked("piglit")), |file| {
        let text = String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        let line = text
            .lines()
            .find_map(|line| line.strip_prefix("build_options:"));
        let options = line.unwrap_or_default().split('#').next().unwrap();
        format!("{options} -I {}", file.parent().unwrap().display())
    });
}

#[test]
#[ignore = "needs Debian's packages"]
fn pyfai_and_silx() {
    // Their Python code drops this header, and sets sizes such as these.
    let sandbox = Sandbox::new();
    sandbox.write("for_eclipse.h", "");
    let sizes = "-DNIMAGE=1024 -DNBINS=64 -DBINS=64 -DNLUT=8 -DWORKGROUP_SIZE=64 -DON_CPU=1";
    let files = ["python3-pyfai", "python3-silx"].map(|name| sources(&unpacked(name)));
    compare("pyFAI and silx", &files.concat(), |_| {
        format!("{sizes} -I {}", sandbox.path("").display())
    });
}

/// The shortest of three runs.
fn best(run: impl Fn() -> Option<usize>) -> Duration {
    let time = |_| {
        let start = Instant::now();
        run().unwrap();
        start.elapsed()
    };
    (0..3).map(time).min().unwrap()
}

#[test]
#[ignore = "needs Debian's packages"]
fn hashcat() {
    let (sandbox, folder) = (
        Sandbox::new(),
        unpacked("hashcat-data/usr/share/hashcat/OpenCL"),
    );
    let cl = sandbox.cl();
    let options = format!(
        "-w -D KERNEL_STATIC -D XM2S(x)=#x -D M2S(x)=XM2S(x) -D INCLUDE_PATH={} \
         -D LOCAL_MEM_TYPE=2 -D VENDOR_ID=64 -D CUDA_ARCH=0 -D VECT_SIZE=1 -D DEVICE_TYPE=2 \
         -D DGST_R0=0 -D DGST_R1=3 -D DGST_R2=2 -D DGST_R3=1 -D DGST_ELEM=4 -D KERN_TYPE=0 \
         -D ATTACK_EXEC=11 -D ATTACK_KERN=0 -D ATTACK_MODE=0",
        folder.display()
    );
    // The short ones, as some of the others take a compiler minutes.
    let mut files = sources(&folder);
    files.retain(|file| {
        file.to_string_lossy().ends_with("-pure.cl") && file.metadata().unwrap().len() < 6000
    });
    let count = std::env::var("PROGRAMS").map_or(30, |count| count.parse().unwrap());
    let mut files: Vec<_> = files
        .iter()
        .step_by(files.len() / count)
        .take(count)
        .cloned()
        .collect();
    if is_sample() {
        files = vec![folder.join("markov_le.cl")];
    }
    for file in &files {
        let kernels = ours(&cl, file, &options, Miss);
        assert!(kernels > Some(0), "{}", file.display());
        assert_eq!(ours(&cl, file, &options, Hit), kernels);
    }
    println!("hashcat: {} build and then hit", files.len());

    let first = &files[0];
    assert_eq!(plain(&cl, first, &options), ours(&cl, first, &options, Hit));
    let hit = best(|| ours(&cl, first, &options, Hit));
    let warm = best(|| plain(&cl, first, &options));
    let ratio = warm.as_secs_f64() / hit.as_secs_f64();
    println!(
        "hashcat: a hit takes {hit:.1?}, and a repeated plain build {warm:.1?}: {ratio:.1} times as long"
    );
}

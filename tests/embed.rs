//! An embedded folder builds as it does from the disk.

mod common;

use common::*;
use oclkit::CacheStatus::{Hit, Miss};
use oclkit::Embedded;

static FOLDER: Embedded = oclkit::embed!("$CARGO_MANIFEST_DIR/tests/embedded");

#[test]
fn includes_resolve_alike_in_memory_and_on_disk() {
    for folder in [FOLDER, FOLDER.prefer_disk(true)] {
        let sandbox = Sandbox::new();
        let cl = sandbox.cl();
        for status in [Miss, Hit] {
            let program = cl
                .program()
                .embedded(&folder, "deep/k.cl")
                .unwrap()
                .build()
                .unwrap();
            assert_eq!(
                (value(&cl, &program), program.cache_status()),
                (321, status)
            );
        }
    }
    let missing = Sandbox::new().cl().program().embedded(&FOLDER, "k.cl");
    assert_has(
        missing.unwrap_err(),
        &["k.cl", "not in the embedded folder", "top.h"],
    );
}

#[test]
fn the_disk_is_read_at_each_build_while_the_folder_is_there() {
    use oclkit::macro_support::include_dir::{Dir, DirEntry, File};
    static FILES: Dir = Dir::new(
        "",
        &[DirEntry::File(File::new(
            "k.cl",
            b"kernel void k(global int *out) { *out = 1; }",
        ))],
    );
    let sandbox = Sandbox::new();
    let (cl, package) = (sandbox.cl(), sandbox.path("").display().to_string().leak());
    let folder = Embedded::new(&FILES, "$CARGO_MANIFEST_DIR/kernels", package);
    let built = |folder| {
        value(
            &cl,
            &cl.program()
                .embedded(&folder, "k.cl")
                .unwrap()
                .build()
                .unwrap(),
        )
    };
    assert_eq!(built(folder.prefer_disk(true)), 1);
    for number in [2, 3] {
        sandbox.write("kernels/k.cl", kernel_of(&number.to_string()));
        assert_eq!(
            [built(folder), built(folder.prefer_disk(true))],
            [1, number]
        );
    }
}

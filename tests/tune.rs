//! The tuner: what it skips, what wins, and when it remembers.
#![cfg(feature = "tune")]

mod common;

use std::cell::Cell;
use std::time::Duration;

use common::*;
use oclkit::ocl::Buffer;
use oclkit::tune::{Outcome, Tuned, Tuner};
use oclkit::{BufferExt, CacheMode, CacheStatus, OpenCl};

type Args = (&'static Buffer<u32>,);

/// `MODE` 0 is quick, 1 is slow, 2 is quick and wrong, 3 writes nothing, and 4 does not build.
const SOURCE: &str = "#include \"seed.h\"
#if MODE == 4
#error no such mode
#endif
kernel void k(global uint *x) {
    size_t i = get_global_id(0);
    uint noise = x[i];
    for (int n = 0; n < (MODE == 1 ? 100000 : 1); n++) noise = rotate(noise, 7u) * 1664525 + SEED;
    x[256 + i] = noise;
    if (MODE != 3) x[i] = MODE == 2 ? 8 : 7;
}";

fn tuner(cl: &OpenCl, seed: u32) -> Tuner<'static, Args> {
    let program = cl.program().source("k.cl", SOURCE);
    program
        .header("seed.h", format!("#define SEED {seed}"))
        .tune("k")
}

/// The result, and how many launches it took.
fn run(cl: &OpenCl, tuner: Tuner<Args>) -> oclkit::Result<(Tuned<Args>, usize)> {
    let (x, launches) = (cl.zeros(512)?, Cell::new(0));
    let tuned = tuner.run(
        |kernel, variant| {
            launches.set(launches.get() + 1);
            // SAFETY: each work-item touches two items of its own.
            unsafe { kernel.launch(variant.range(256), (&x,)) }
        },
        |launch| {
            x.clone().fill(.., 0)?;
            launch()?;
            Ok(x.to_vec()?[..256] == [7; 256])
        },
    )?;
    Ok((tuned, launches.get()))
}

#[test]
fn the_fastest_right_variant_wins_and_the_table_says_why_others_did_not() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let search = tuner(&cl, 1)
        .define("MODE", 0..6)
        .work_groups([16, 1 << 20]);
    let (tuned, _) = run(&cl, search.filter(|v| Ok(v.int("MODE")? < 5))).unwrap();
    assert_eq!(tuned.variant.to_string(), "MODE=0 group=16");
    assert_eq!(tuned.table.rows.len(), 10);
    for row in &tuned.table.rows {
        match (
            row.variant.int("MODE").unwrap(),
            row.variant.work_group(),
            &row.outcome,
        ) {
            (0 | 1, [16], Outcome::Timed { .. }) | (2 | 3, [16], Outcome::Wrong) => {}
            (4, _, Outcome::NotBuilt(why)) => assert_has(why, &["no such mode"]),
            (0..4, [1048576], Outcome::NotLaunched(why)) => assert_has(why, &["1048576"]),
            _ => panic!("{}", tuned.table),
        }
    }
}

#[test]
fn the_winner_is_kept_for_its_source_search_and_problem_and_travels() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let search = |cl: &OpenCl, seed| tuner(cl, seed).define("MODE", [2, 0]);
    let (first, _) = run(&cl, search(&cl, 1)).unwrap();
    assert!(!first.remembered);
    for other in [
        search(&cl, 2),
        search(&cl, 1).problem(9),
        search(&cl, 1).work_groups([8]),
    ] {
        assert!(!run(&cl, other).unwrap().0.remembered);
    }
    assert!(
        cl.cache()
            .entries()
            .unwrap()
            .iter()
            .all(|e| e.damage.is_none())
    );

    std::fs::rename(sandbox.path("cache"), sandbox.path("shipped")).unwrap();
    let shipped = sandbox.builder().cache_dir(sandbox.path("shipped"));
    let cl = shipped.cache_mode(CacheMode::ReadOnly).build().unwrap();
    let (again, launches) = run(&cl, search(&cl, 1)).unwrap();
    assert_eq!((again.remembered, launches), (true, 0));
    assert_eq!(
        (again.program.cache_status(), again.table),
        (CacheStatus::Hit, first.table)
    );
}

#[test]
fn an_exhausted_budget_still_gives_a_winner() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let search = tuner(&cl, 1).define("MODE", [0]).define("UNUSED", 0..40);
    let (tuned, _) = run(&cl, search.budget(Duration::ZERO)).unwrap();
    let tried = tuned
        .table
        .rows
        .iter()
        .filter(|row| row.outcome != Outcome::NotTried);
    assert_eq!((tried.count(), tuned.table.rows.len()), (1, 40));
}

#[test]
fn a_search_that_cannot_work_says_why() {
    let sandbox = Sandbox::new();
    let cl = sandbox.cl();
    let modes = |modes: &[i32]| tuner(&cl, 1).define("MODE", modes);
    for (search, words) in [
        (modes(&[2, 4]), "MODE=2  gives a wrong result"),
        (modes(&[]), "no variant to try"),
        (
            modes(&[0]).define("A", 0..2000).define("B", 0..2000),
            "at most 1048576",
        ),
        (
            modes(&[0]).filter(|v| Ok(v.int("MOOD")? > 0)),
            "`MOOD` is not among",
        ),
    ] {
        assert_has(run(&cl, search).unwrap_err(), &[words]);
    }
    let unchecked = modes(&[0]).run(|_, _| Ok(()), |_| Ok(true));
    assert_has(unchecked.unwrap_err(), &["must call"]);
}

//! Trees of headers whose names hide each other. Each file is edited in turn, and every build must
//! give the kernels of a plain run. A file has one kernel, whose name changes with each edit.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

/// Where a header may be, other than in a folder.
const INPUT_HEADER: &str = "input";

struct Header {
    place: &'static str,
    name: &'static str,
    includes: String,
}

fn header(place: &'static str, name: &'static str, includes: &str) -> Header {
    let includes = includes.into();
    Header {
        place,
        name,
        includes,
    }
}

/// Each header includes only later names. The folder `two` has them all, so most builds succeed.
fn random_tree(random: &mut Rng) -> Vec<Header> {
    const NAMES: [&str; 3] = ["a.h", "b.h", "c.h"];
    let places = [INPUT_HEADER, INPUT_HEADER, ".", "one", "two"];
    let (places, mut tree) = (&places[random.usize(..2) * 2..], Vec::new());
    for (index, name) in NAMES.into_iter().enumerate() {
        for &place in places {
            if place != "two" && random.usize(..3) > 0 {
                continue;
            }
            let includes = NAMES[index + 1..]
                .iter()
                .map(|later| match random.usize(..6) {
                    0 | 1 => format!("#include \"{later}\"\n"),
                    2 | 3 => format!("#include <{later}>\n"),
                    4 if place != "two" => format!("#include_next <{later}>\n"),
                    _ => String::new(),
                });
            tree.push(header(place, name, &includes.collect::<String>()));
        }
    }
    tree
}

/// The records for the scene `script`: two builds, and then one after each edit.
fn script(tree: &[Header]) -> String {
    let mut script = String::new();
    for edited in [0].into_iter().chain(0..=tree.len()) {
        for (
            id,
            Header {
                place,
                name,
                includes,
            },
        ) in tree.iter().enumerate()
        {
            let kernel = format!("kernel void f{id}_{}(global int *out) {{}}", id < edited);
            let text = format!("#ifndef G{id}\n#define G{id}\n{kernel}\n{includes}#endif\n");
            script += &match *place {
                INPUT_HEADER => format!("header\t{name}\t{text}\x0c"),
                _ => format!("write\t{place}/{name}\t{text}\x0c"),
            };
        }
        script += "build\t-w -I one -I two\t#include \"a.h\"\n\x0c";
    }
    script
}

/// Returns how many builds hit.
fn compare(trees: &[Vec<Header>]) -> usize {
    let (apps, mut all) = (Apps::new(), String::new());
    for (index, tree) in trees.iter().enumerate() {
        apps.0.write(&format!("{index}/one/other"), "");
        apps.0.write(&format!("{index}/two/other"), "");
        all += &format!("enter\t{index}\t\x0c{}enter\t..\t\x0c", script(tree));
    }
    apps.0.write("script", all);
    // These drivers' own caches overlook edits, which would make the plain run stale.
    let fresh = [
        ("CUDA_CACHE_DISABLE", "1"),
        ("MESA_SHADER_CACHE_DISABLE", "true"),
    ];
    let plain = run(apps.plain(&["script"]).envs(fresh));
    let layered = run(&mut apps.layered(&[], &["script"]));
    // rusticl lists kernels in another order each time.
    let sorted = |output: &str| -> String {
        let sort = |line: &str| format!("{:?}\n", BTreeSet::from_iter(line.split(';')));
        output.lines().map(sort).collect()
    };
    assert_same(&sorted(&layered.output), &sorted(&plain.output));
    assert_has(plain.output, &["_true", "_false"]);
    layered.hits
}

#[test]
fn names_that_drivers_resolve_differently_are_never_stale() {
    let beside_and_in_a_folder = vec![
        header(".", "a.h", "#include <b.h>\n"),
        header("one", "b.h", ""),
        header(".", "b.h", ""),
        header("one", "a.h", "#include <b.h>\n"),
    ];
    let next_from_beside = vec![
        header("one", "a.h", "#include \"b.h\"\n"),
        header("one", "b.h", "#include_next <c.h>\n"),
        header("one", "c.h", ""),
        header("two", "c.h", ""),
    ];
    let one_name_twice = vec![
        header(INPUT_HEADER, "a.h", ""),
        header(INPUT_HEADER, "a.h", ""),
    ];
    let input_header_over_a_file = vec![
        header(INPUT_HEADER, "one/a.h", ""),
        header("two", "a.h", ""),
    ];
    assert!(
        compare(&[
            input_header_over_a_file,
            beside_and_in_a_folder,
            next_from_beside,
            one_name_twice
        ]) > 0
    );
}

/// `OCLKIT_TEST_TREES` asks for more.
#[test]
fn random_trees_are_never_stale() {
    let count = std::env::var("OCLKIT_TEST_TREES").map_or(4, |it| it.parse().unwrap());
    let trees = (0..count).map(|seed| random_tree(&mut Rng::with_seed(seed)));
    assert!(compare(&trees.collect::<Vec<_>>()) > 0);
}

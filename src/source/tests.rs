//! Our expansion, once preprocessed, is what a real C preprocessor makes of the original files.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;

use super::input::Folder;
use super::*;
use crate::error::Result;

/// The tokens that `cpp` makes of a file, with folders cut from file names; or none on an error.
fn preprocess(folder: &Path, args: &[&str]) -> Option<Vec<String>> {
    let mut cpp = Command::new("cpp");
    cpp.args(["-P", "-undef", "-nostdinc", "-w", "-Wfatal-errors"]);
    let output = cpp
        .args(args)
        .current_dir(folder)
        .output()
        .expect("cpp is needed");
    let text = String::from_utf8_lossy(&output.stdout);
    let tokens = text
        .split_whitespace()
        .map(|token| match token.strip_suffix(".h\"") {
            Some(path) => path.rsplit(['/', '"']).next().unwrap().into(),
            None => token.into(),
        });
    output.status.success().then(|| tokens.collect())
}

const FOLDERS: [&str; 4] = ["src", "src/sub", "first", "second"];

/// An include of header `number`, spelt in one of the ways that C allows.
fn include(random: &mut Rng, number: usize) -> String {
    let name = match random.u8(..12) {
        0 => format!("\"../first/h{number}.h\""),
        1 => format!("\"./h{number}.h\""),
        2..5 => format!("<h{number}.h>"),
        _ => format!("\"h{number}.h\""),
    };
    match random.u8(..10) {
        0 => format!("  #  include{name} // why\n"),
        1 => format!("/* a\n b */ # /* c */ include /* d\n */ {name} /* e\n */\n"),
        2 => format!("#inc\\\nlude \\\n {name}\n"),
        3 => format!("%:include {name}\n"),
        _ => format!("#include {name}\n"),
    }
}

/// Lines of a file. Includes lead to later headers, unless `cycles` allows any.
fn body(random: &mut Rng, own: usize, headers: usize, cycles: bool, depth: u8) -> String {
    let mut text = String::new();
    for _ in 0..random.usize(1..6) {
        let flag = random.u8(..3);
        text += &match random.u8(..20) {
            0..6 if cycles => {
                let number = random.usize(..headers);
                include(random, number)
            }
            0..6 if own + 1 < headers => {
                let number = random.usize(own + 1..headers);
                include(random, number)
            }
            6..9 if depth < 3 => {
                let test = ["#if 0", "#if 1", "#ifdef F0", "#ifndef F1"][random.usize(..4)];
                let mut branches = format!("{test}\n");
                for next in ["#elif defined(F2)\n", "#else\n", "#endif\n"] {
                    if random.bool() || next == "#endif\n" {
                        branches += &(body(random, own, headers, cycles, depth + 1) + next);
                    }
                }
                branches
            }
            9 => format!("#define F{flag}\n"),
            10 => format!("#undef F{flag}\n"),
            11 if random.u8(..4) == 0 => format!("#undef G{}\n", random.usize(..headers)),
            12 => "/*\n#include \"no.h\"\n*\\\n/ // \\\n#include \"no.h\"\n".into(),
            13 => "\"/*\\\"\" '\"' \"a\\\n#include <no.h>\"\n".into(),
            14 => "#if 0\n#include \"no.h\"\nisn't /* one\n#endif\n".into(),
            15 if random.u8(..20) == 0 => "#include \"no.h\"\n".into(),
            16 if random.u8(..30) == 0 => "#line 500\n".into(),
            17 if random.u8(..8) == 0 && own < headers => "#pragma once\n".into(),
            _ => format!("t{} __LINE__ __FILE__\n", random.u16(..)),
        };
    }
    text
}

fn header(random: &mut Rng, own: usize, headers: usize) -> String {
    let style = random.u8(..7);
    let cycles = style < 5 && random.u8(..3) == 0;
    let body = body(random, own, headers, cycles, 0);
    let mut text = match style {
        0 | 1 => format!("#pragma once\n{body}"),
        2 => format!("// guard\n#ifndef G{own}\n#define G{own}\n{body}#endif\n"),
        3 => format!("#if !defined(G{own})\n#define G{own} 1\n{body}#endif // G\n"),
        4 => format!("#ifndef G{own}\n#define G{own}\n{body}#else\nagain __LINE__\n#endif\n"),
        _ => body,
    };
    // GCC takes two files with the same bytes for one.
    write!(
        text,
        "// {}{}",
        random.u64(..),
        ["", "\n"][random.usize(..2)]
    )
    .unwrap();
    match random.u8(..8) {
        0 => text.replace('\n', "\r\n"),
        1 => format!("\u{feff}{text}"),
        _ => text,
    }
}

#[test]
fn expansion_agrees_with_cpp() {
    let (mut one_text, mut input_headers, mut errors) = (0, 0, 0);
    let mut digests = Vec::new();
    for seed in 0..400 {
        let (mut random, root) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (random, root) = (&mut random, root.path());
        let headers = random.usize(1..7);
        for folder in FOLDERS {
            fs::create_dir_all(root.join(folder)).unwrap();
            for own in 0..headers {
                // Some names are in several folders, and hide each other.
                if folder == "first" || random.u8(..4) == 0 {
                    let text = header(random, own, headers);
                    fs::write(root.join(format!("{folder}/h{own}.h")), text).unwrap();
                }
            }
        }
        let main = include(random, 0) + &body(random, headers, headers, true, 0);
        let main = main + &body(random, headers, headers, true, 0);
        fs::write(root.join("src/main.h"), main).unwrap();
        let expected = preprocess(root, &["-Isrc/sub", "-Ifirst", "-Isecond", "src/main.h"]);

        let sources = Sources {
            roots: vec![Root::File(root.join("src/main.h"))],
            folders: FOLDERS[1..]
                .iter()
                .map(|folder| Folder::plain(root.join(folder)))
                .collect(),
            ..Sources::default()
        };
        let unit = Unit::new(sources, None).unwrap();
        digests.push(unit.digest.clone().unwrap());
        let texts = unit.expanded();
        let out = root.join("out");
        fs::create_dir(&out).unwrap();
        fs::write(out.join("main"), &texts.main.bytes).unwrap();
        for header in &texts.headers {
            fs::write(out.join(&header.name), &header.bytes).unwrap();
        }
        assert_eq!(preprocess(&out, &["main"]), expected, "seed {seed}");
        *match (expected, texts.headers.is_empty()) {
            (None, _) => &mut errors,
            (_, true) => &mut one_text,
            (_, false) => &mut input_headers,
        } += 1;
    }
    let counts = (one_text, input_headers, errors);
    assert!(
        one_text > 200 && input_headers > 20 && errors > 5,
        "{counts:?}"
    );
    // If this fails, shipped caches have stopped hitting.
    assert_eq!(
        hex::encode(crate::hash::list(digests)),
        "cd976404c2d762750637fa0b6c308e9bcb7497a7446443a2f36f744bef889397"
    );
}

fn in_memory(main: &str, headers: impl IntoIterator<Item = (String, String)>) -> Result<Unit> {
    let headers = headers
        .into_iter()
        .map(|(name, text)| (name, text.as_bytes().into()));
    let sources = Sources {
        roots: vec![Root::Text("main.cl".into(), main.as_bytes().into())],
        headers: headers.collect(),
        ..Sources::default()
    };
    Unit::new(sources, None)
}

#[test]
fn what_only_a_compiler_can_decide_is_not_cached() {
    for (text, reason) in [
        ("#include NAME", "named by a macro"),
        ("#import <a>", "only the compiler"),
        ("char *t = __TIME__;", "the time"),
        ("#ifndef G\n#define G\n__DATE__\n#endif", "the date"),
        ("??=include \"a\"", "trigraph"),
        ("R\"(a)\"", "raw string"),
    ] {
        let found = in_memory(text, []).unwrap().digest.unwrap_err();
        assert!(
            found.contains(reason) && found.contains("main.cl"),
            "{found}"
        );
    }
    for harmless in [
        "// __TIME__ __has_include\n/* #include NAME */ int MY__TIME__, __TIME__S;",
        "#define D __DATE__\n#if 0\n__TIME__\n#include NAME\n#endif",
        "printf(\"R\", \"__TIME__\");",
        "_Pragma(\"unroll\") int nonce, once;",
    ] {
        let unit = in_memory(harmless, []).unwrap();
        assert!(
            unit.digest.is_ok() && !unit.has_input_headers(),
            "{harmless}"
        );
    }
}

#[test]
fn a_large_tree_stays_in_proportion() {
    // Each header includes the ten before it: pasted naively, that would double at every step.
    for (guard, count) in [("#ifndef G#\n#define G#\n", 150), ("#if 1\n", 150)] {
        let headers = (0..count).map(|n: usize| {
            let earlier = (n.saturating_sub(10)..n).map(|m| format!("#include \"{m}\"\n"));
            let start = guard.replace("G#", &format!("G{n}"));
            (
                n.to_string(),
                format!("{start}{}#endif\n", earlier.collect::<String>()),
            )
        });
        let unit = in_memory("#include \"149\"", headers).unwrap();
        assert!(unit.has_input_headers() && unit.digest.is_ok());
    }
    // Ten thousand headers that share one are a single text with that one in it once.
    let shared = (
        "shared".into(),
        format!("#pragma once\n{}", "int x;\n".repeat(1000)),
    );
    let headers = (0..10_000).map(|n| (n.to_string(), "#include \"shared\"\n".into()));
    let main: String = (0..10_000).map(|n| format!("#include \"{n}\"\n")).collect();
    let unit = in_memory(&main, headers.chain([shared])).unwrap();
    assert!(!unit.has_input_headers());
    assert!(unit.expanded().main.bytes.len() < 2 * main.len() + 400_000);
}

#[test]
fn nvidias_lines_are_mapped_back() {
    let header = (
        "a.h".into(),
        "\n#if 0\n#include \"no.h\"\n#endif\nint a = nope;\n".into(),
    );
    let unit = in_memory("\n#include \"a.h\"\nint b = nope;\n", [header]).unwrap();
    let text = String::from_utf8(unit.expanded().main.bytes).unwrap();
    let lines = text
        .lines()
        .zip(1..)
        .filter(|(line, _)| line.contains("nope"));
    let log: String = lines
        .map(|(_, n)| format!("<kernel>:{n}:9: error: no\n"))
        .collect();
    let found = unit.diagnostics(&log).into_iter();
    let found: Vec<_> = found
        .map(|d| (d.file, d.line, d.source_line.unwrap()))
        .collect();
    let expected = [("a.h", 5, "int a = nope;"), ("main.cl", 3, "int b = nope;")];
    assert_eq!(
        found,
        expected.map(|(file, line, text)| (file.into(), line, text.into()))
    );
}

/// If this fails, shipped caches have stopped hitting.
#[test]
fn version_1_digests_stay_put() {
    let digest = |unit: Result<Unit>| hex::encode(unit.unwrap().digest.unwrap());
    let stamps = ("a.h".into(), "#if N\n#include \"a.h\"\n#endif\n".into());
    assert_eq!(
        digest(in_memory("#include \"a.h\"\n", [stamps])),
        "ddfdc725a6823c4d4f384fe94a81d0e9b0f509be3f3018c0153173632ad46377"
    );

    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("include/sub")).unwrap();
    for name in ["k.cl", "include/b.h", "include/a.h", "include/sub/c.h"] {
        fs::write(root.path().join(name), format!("#include X // {name}")).unwrap();
    }
    let mut sources = Sources {
        roots: vec![Root::File(root.path().join("k.cl"))],
        folders: vec![Folder::plain(root.path().join("include/sub"))],
        depends: vec![root.path().join("include"), root.path().join("no/such")],
        ..Sources::default()
    };
    for (name, text) in [("z.h", "1"), ("./m.h", "2"), ("z.h", "3")] {
        sources.headers.push((name.into(), text.as_bytes().into()));
    }
    // It covers relative paths, with the system's separator.
    let expected = match cfg!(windows) {
        true => "5ea4f6f2a667bdbe32f3203b21043f32befad8606819077d1f572a20b071f2ea",
        false => "b403a70912ac7deaeccc394b12703220e85acbe8608257dafde3d30e17be361c",
    };
    assert_eq!(digest(Unit::new(sources, None)), expected);
}

/// In quadratic time this would take minutes.
#[test]
fn a_warning_on_each_of_many_lines() {
    const LINES: usize = 100_000;
    let text: String = (1..=LINES).map(|n| format!("#warning {n}\n")).collect();
    let unit = in_memory(&text, []).unwrap();
    // NVIDIA also counts the lines that we put in front.
    for (file, shift) in [("main.cl", 0), ("<kernel>", 3)] {
        let log: String = (1..=LINES)
            .map(|n| format!("{file}:{}:2: warning: {n}\n", n + shift))
            .collect();
        let found = unit.diagnostics(&log);
        assert_eq!(found.len(), LINES);
        for (warning, line) in found.into_iter().zip(1..) {
            let text = format!("#warning {line}");
            assert_eq!((warning.line, warning.source_line), (line, Some(text)));
        }
    }
}

#[test]
fn an_edit_that_is_undone_during_the_compile_is_noticed() {
    let root = tempfile::tempdir().unwrap();
    let (main, header) = (root.path().join("k.cl"), root.path().join("v.h"));
    fs::write(&main, "#include NAME").unwrap();
    fs::write(&header, "1").unwrap();
    let sources = Sources {
        roots: vec![Root::File(main)],
        depends: vec![header.clone()],
        ..Sources::default()
    };
    let unit = Unit::new(sources, None).unwrap();
    assert_eq!(unit.confirm(), Ok(()));
    // File systems count time in ticks of a few milliseconds.
    std::thread::sleep(std::time::Duration::from_millis(20));
    let time = header.metadata().unwrap().modified().unwrap();
    fs::write(&header, "2").unwrap();
    fs::write(&header, "1").unwrap();
    if cfg!(unix) {
        fs::File::open(&header).unwrap().set_modified(time).unwrap();
    }
    assert!(unit.confirm().unwrap_err().contains("changed"));
}

#[test]
fn macros_that_blow_up_are_left_to_the_compiler() {
    let doubling = (0..60).map(|n| format!("#define M{n} M{0} M{0}\n", n + 1));
    let branching = (0..60).map(|n| format!("#define M{n} M{0}\n#define M{n} M{0}\n", n + 1));
    let nested = format!(
        "#define F(x) x\n#define M0 {}{}\n",
        "F(".repeat(9999),
        ")".repeat(9999)
    );
    for macros in [doubling.collect(), branching.collect(), nested] {
        let unit = in_memory(&(macros + "#include M0"), []).unwrap();
        assert!(unit.digest.unwrap_err().contains("only the compiler"));
    }
}

#[test]
fn one_text_and_the_defines_for_the_command() {
    let mut sources = Sources::default();
    let main = b"#include <stddef.h>\n#include NAME\n";
    sources
        .roots
        .push(Root::Text("k.cl".into(), main[..].into()));
    sources
        .headers
        .push(("a.h".into(), b"int pasted;"[..].into()));
    let options = "-DNAME=<a.h> -DFAST -UOLD -DC=(','+'\\'') -D'T=unsigned int' -DU='int'";
    Options::default().parse(options, &mut sources).unwrap();
    let unit = Unit::new(sources, None).unwrap();
    let defines = "NAME=<a.h> FAST C=(','+'\\'') T=unsigned int U=int";
    assert_eq!(unit.describe_defines(), defines);
    let text = String::from_utf8(unit.one_text().unwrap()).unwrap();
    assert!(text.contains("#include <stddef.h>\n") && text.contains("int pasted;"));
    assert!(in_memory("#include NAME", []).unwrap().one_text().is_err());
}

/// `scripts/test-real-code` runs this.
#[test]
#[ignore = "needs Debian's hashcat-data"]
fn every_hashcat_program_has_a_key() {
    let root = std::env::var_os("REAL_CODE").expect("REAL_CODE names the packages' folder");
    let folder = Path::new(&root).join("hashcat-data/usr/share/hashcat/OpenCL");
    let paths = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths
        .filter(|path| !search::file_name(path).starts_with("inc_"))
        .collect();
    files.sort();
    let step = std::env::var_os("SAMPLE").map_or(1, |_| 100);
    let mut times = Vec::new();
    for file in files.iter().step_by(step) {
        let mut sources = Sources::default();
        sources.roots.push(Root::File(file.clone()));
        let options = "-D KERNEL_STATIC -D XM2S(x)=#x -D M2S(x)=XM2S(x)";
        Options::default().parse(options, &mut sources).unwrap();
        let path = folder.to_str().unwrap();
        sources.defines.set("INCLUDE_PATH", Some(path.into()));

        let start = std::time::Instant::now();
        let unit = Unit::new(sources.clone(), None).unwrap();
        times.push(start.elapsed());
        assert!(unit.digest.is_ok(), "{file:?}");
        let text = unit.one_text().unwrap();
        assert_eq!(
            memchr::memmem::find(&text, path.as_bytes()),
            None,
            "{file:?}"
        );
        let tree = resolve::load(&sources).unwrap();
        let mut edits = tree.files.iter().flat_map(|file| file.edits.values());
        assert!(!edits.any(tree::Edit::is_undecided), "{file:?}");
    }
    times.sort();
    let (count, median, most) = (times.len(), times[times.len() / 2], times[times.len() - 1]);
    println!(
        "hashcat: {count} programs have a key, in {median:.1?} (median) and {most:.1?} (most)"
    );
}

//! On token soup, clang makes of our sealed texts what it makes of the original files, or else
//! fails so that we fall back. No file outside the digest ever reaches it.

use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;

use super::input::Folder;
use super::*;

const HEADERS: usize = 4;

/// The tokens that clang makes of a file, without blanks; or its log.
fn preprocess(folder: &Path, args: &[&str]) -> Result<String, String> {
    let mut clang = Command::new("clang");
    clang.args(["-x", "cl", "-cl-no-stdinc", "-nostdinc", "-E", "-P", "-w"]);
    let output = clang.args(args).current_dir(folder).output();
    let output = output.expect("clang is needed");
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let text = String::from_utf8_lossy(&output.stdout);
    let lines = text.lines().filter(|line| !line.starts_with("#pragma"));
    let tokens: String = lines.flat_map(str::split_whitespace).collect();
    Ok(tokens.replace("\\151", "i"))
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// Pieces that open or close comments and literals, or that only seem to.
fn soup(random: &mut Rng) -> String {
    const PIECES: &[&str] = &[
        "/*",
        "*/",
        "/**/",
        "/*/",
        "//",
        "/",
        "*",
        "\"",
        "'",
        "\\",
        "\\\n",
        "\\ \n",
        "#",
        "%:",
        "<",
        ">",
        " ",
        " ",
        "a",
        "it's",
        "\"/*\"",
        "'\"'",
        "1'0",
        "\u{a0}",
        "\x0c",
        "*\\\n/",
        "include",
        "#include \"h3.h\"",
        "*/ #include <h3.h>",
        "\n#include \"h3.h\"\n",
        "\n/* c */\n",
    ];
    (0..random.usize(1..5))
        .map(|_| pick(random, PIECES))
        .collect()
}

/// A header's name, written out or made by macros. It leads to a later header than `own`.
fn operand(random: &mut Rng, own: usize) -> String {
    let n = random.usize(own.min(HEADERS - 1)..HEADERS);
    match random.u8(..14) {
        0..3 => format!("\"h{n}.h\""),
        3..5 => format!("<h{n}.h>"),
        5 => format!("STR(h{n}.h)"),
        6 => format!("XSTR(DIR/h{n}.h)"),
        7 => "XSTR(CAT(h, N).h)".into(),
        8 => format!("ANGLED(h{n})"),
        9 => format!("CALL(STR, h{n}.h)"),
        10 => format!("LAST(1, XSTR(CAT(, h{n}).h))"),
        _ => "NAME".into(),
    }
}

fn lines(random: &mut Rng, own: usize, depth: u8) -> String {
    let mut text = String::new();
    for _ in 0..random.usize(1..6) {
        let is_last = own == HEADERS;
        text += &match random.u8(..32) {
            0..7 if !is_last => format!("#include {}", operand(random, own)),
            7..11 if depth < 2 => {
                let test = match random.u8(..12) {
                    0..2 => format!("__has_include({})", operand(random, 0)),
                    2 => format!("defined(__has_include) && !HAS({})", operand(random, 0)),
                    3 => "__has_include(<absent.h>) || __has_include_next(<h3.h>)".into(),
                    4 => "HAVE_H0 + 1 == 2".into(),
                    _ => pick(random, &["0", "1", "defined(DRIVER)", "N == 3"]).into(),
                };
                let [first, second] = [(); 2].map(|()| lines(random, own, depth + 1));
                format!("#if {test}\n{first}#else\n{second}#endif")
            }
            11 => format!(
                "#undef NAME\n#define NAME {}",
                pick(random, &["<h3.h>", "STR(h2.h)"])
            ),
            12 => format!("#undef N\n#define N {}", random.usize(2..HEADERS)),
            13 => format!(
                "#undef DIR\n#define DIR {}",
                pick(random, &[".", "../first"])
            ),
            14 => format!("#warning {}", soup(random)),
            15 => format!(
                "#pragma {} {}",
                pick(random, &["mark", "other"]),
                soup(random)
            ),
            16 => format!("#define M{} {}", random.u16(..), soup(random)),
            17 => format!("/* {} */", soup(random)),
            18 => format!("// {}", soup(random)),
            19 => format!("\"{}\"", soup(random)),
            20 => format!("#if 0\n#error {}\n#endif", soup(random)),
            21 if !is_last => format!("{}#{}include \"h3.h\"", gap(random), gap(random)),
            22 if own > 0 => pick(
                random,
                &["_Pragma(\"once\")", "#pragma once", "PRAGMA(once)"],
            )
            .into(),
            23 if own > 0 && random.bool() => format!("#include_next <h{}.h>", own - 1),
            24 if random.u8(..4) == 0 => pick(
                random,
                &["#line 70", "__INCLUDE_LEVEL__", "CAT(__TI, ME__)"],
            )
            .into(),
            _ => format!("t{} __LINE__", random.u16(..)),
        };
        text.push('\n');
    }
    text
}

/// What a compiler takes for a blank.
fn gap(random: &mut Rng) -> &'static str {
    pick(
        random,
        &["", "", " ", "/*\n*/", "\\\n", "\x0b", "\u{a0}", "\\u00a0"],
    )
}

const PROLOGUE: &str = "\
#define STR(x) #x
#define XSTR(x) STR(x)
#define CAT_(a, b) a ## b
#define CAT(a, b) CAT_(a, b)
#define ANGLED(x) <x.h>
#define CALL(f, x) f(x)
#define LAST(first, ...) __VA_ARGS__
#define HAS(x) __has_include(x)
#define HAVE_H0 __has_include(\"h0.h\")
#define DIR ../second
#ifndef N
#define N 3
#endif
";

#[test]
fn sealed_texts_agree_with_clang() {
    let (mut agreed, mut fell_back) = (0, 0);
    for seed in 0..150 {
        let (random, root) = (&mut Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let root = root.path();
        let write = |name: &str, text: &[u8]| {
            let path = root.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        for n in 0..HEADERS {
            for folder in ["src", "first", "second"] {
                if folder != "src" || random.bool() {
                    write(
                        &format!("{folder}/h{n}.h"),
                        lines(random, n + 1, 0).as_bytes(),
                    );
                }
            }
            write(&format!("working/h{n}.h"), b"UNHASHED\n");
        }
        let mut main = PROLOGUE.to_owned() + &lines(random, 0, 0) + &lines(random, 0, 0);
        if random.u8(..4) == 0 {
            main.insert_str(0, "#define PRAGMA(x) _Pragma(#x)\n");
        }
        write("src/main.cl", main.as_bytes());
        // Macros that the driver defines, and that we know nothing of.
        let driver = pick(
            random,
            &["-DDRIVER", "-DDRIVER", "-DOTHER", "-DN=2", "-Dh2=h3"],
        );
        let plain = [
            driver,
            "-DNAME=\"h3.h\"",
            "-Ifirst",
            "-Isecond",
            "src/main.cl",
        ];
        let expected = preprocess(root, &plain);

        let mut sources = Sources {
            roots: vec![Root::File(root.join("src/main.cl"))],
            folders: ["first", "second"]
                .map(|it| Folder::plain(root.join(it)))
                .into(),
            ..Sources::default()
        };
        sources.defines.set("NAME", Some("\"h3.h\"".into()));
        let unit = match Unit::new(sources, None) {
            Ok(unit) if unit.digest.is_ok() => unit,
            other => {
                assert!(other.is_ok() || expected.is_err(), "seed {seed} is refused");
                continue;
            }
        };
        // Every other text gets line markers.
        let flags = Vec::from_iter((seed % 2 == 0).then(|| "-Wall".into()));
        let stage = unit.stage(&flags).unwrap();
        write("working/main.cl", &stage.text);
        for (name, text) in &stage.headers {
            write(&format!("working/{name}"), text);
        }
        match (
            preprocess(&root.join("working"), &[driver, "-I.", "main.cl"]),
            expected,
        ) {
            (Ok(found), Ok(expected)) => {
                assert_eq!(found, expected, "seed {seed}");
                agreed += 1;
            }
            (Ok(found), Err(_)) => assert!(!found.contains("UNHASHED"), "seed {seed}"),
            (Err(log), Ok(_)) => {
                assert!(unit.fall_back(&stage.restore(&log)), "seed {seed}: {log}");
                fell_back += 1;
            }
            (Err(_), Err(_)) => {}
        }
    }
    assert!(
        agreed > 60 && (5..30).contains(&fell_back),
        "{agreed}, {fell_back}"
    );
}

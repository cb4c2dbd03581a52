//! Misuse does not compile. Each file in `compile_fail/` marks one line with the error's code.
//!
//! The compiler's wording changes from release to release, so only the code and the line are
//! compared: `trybuild` writes each message beside a copy of its file.

use std::fs;
use std::path::Path;

#[test]
#[ignore = "needs cargo and no driver, so scripts/test runs it once"]
fn misuse_does_not_compile() {
    let copies = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compile_fail");
    fs::create_dir_all(&copies).unwrap();
    // SAFETY: this is the process's only test.
    unsafe { std::env::set_var("TRYBUILD", "overwrite") };
    let (cases, mut files) = (trybuild::TestCases::new(), Vec::new());
    for entry in fs::read_dir("tests/compile_fail")
        .unwrap()
        .map(Result::unwrap)
    {
        let copy = copies.join(entry.file_name());
        fs::copy(entry.path(), &copy).unwrap();
        cases.compile_fail(&copy);
        files.push(copy);
    }
    // Dropping the cases compiles them.
    drop(cases);
    assert!(!files.is_empty());
    for file in files {
        let source = fs::read_to_string(&file).unwrap();
        let mut lines = source.lines().zip(1..);
        let (code, line) = lines
            .find_map(|(text, line)| Some((text.split_once("// E")?.1, line)))
            .unwrap();
        let message = fs::read_to_string(file.with_extension("stderr")).unwrap();
        let errors: Vec<_> = message
            .split("\n\n")
            .filter(|it| it.starts_with("error"))
            .collect();
        let is_expected = |error: &&str| {
            error.starts_with(&format!("error[E{code}]")) && error.contains(&format!(".rs:{line}:"))
        };
        assert!(
            !errors.is_empty() && errors.iter().all(is_expected),
            "{file:?}:\n{message}"
        );
    }
}

//! Loads the sources, and resolves the directives whose file is not simply written out.

use super::has_include::Probes;
use super::input::Sources;
use super::lex::Lexer;
use super::load::Loader;
use super::predict::Predictor;
use super::scan::Kind;
use super::token;
use super::tree::{Edit, File, Tree};
use crate::error::Result;

/// A longer directive is left undecided, as the work on one grows faster than its length.
const MAX_DIRECTIVE: usize = 8 << 10;

/// Whether any file has more than ordinary includes.
pub(super) fn is_needed(tree: &Tree) -> bool {
    let mut directives = tree.files.iter().flat_map(|file| &file.scan.directives);
    tree.mentions(|m| m.has_include || m.include_next)
        || directives.any(|d| matches!(d.kind, Kind::MacroInclude | Kind::Unsupported))
}

/// Loads the sources, and every file that their directives may name.
pub(super) fn load(sources: &Sources) -> Result<Tree> {
    let load = |positions_count| {
        let mut loader = Loader::new(sources, positions_count)?;
        if is_needed(&loader.tree) {
            resolve_all(&mut loader)?;
        }
        Ok(loader.tree)
    };
    match load(false)? {
        tree if tree.mentions(|m| m.include_next) => load(true),
        tree => Ok(tree),
    }
}

fn resolve_all(loader: &mut Loader) -> Result<()> {
    let mut predictor = Predictor::new(loader);
    // A new file brings definitions, which may give an earlier include more candidates. And once
    // a file is found beside another, its `#include_next` may no longer be certain.
    let progress =
        |files: &[File]| files.len() + files.iter().filter(|f| f.found.is_beside).count();
    loop {
        let before = progress(&predictor.loader.tree.files);
        pass(&mut predictor)?;
        let files = &predictor.loader.tree.files;
        let work = files.iter().map(|file| file.scan.directives.len()).sum();
        if progress(files) == before || predictor.macros.spend(work).is_none() {
            break;
        }
    }
    predictor.track_definitions();
    Ok(())
}

/// Resolves each directive once, also in the files that this adds.
fn pass(predictor: &mut Predictor) -> Result<()> {
    predictor.collect_definitions();
    predictor.loader.tree.rests_on_search_path = false;
    let probes = Probes::find(predictor);
    let mut file = 0;
    while file < predictor.loader.tree.files.len() {
        for index in 0..predictor.loader.tree.files[file].scan.directives.len() {
            if let Some(edit) = resolve(predictor, probes.as_ref(), file, index)? {
                predictor.loader.tree.files[file].edits.insert(index, edit);
                predictor.loader.follow_includes()?;
                predictor.collect_definitions();
            }
        }
        file += 1;
    }
    Ok(())
}

fn resolve(
    predictor: &mut Predictor,
    probes: Option<&Probes>,
    file: usize,
    index: usize,
) -> Result<Option<Edit>> {
    let File { text, scan, .. } = &predictor.loader.tree.files[file];
    let directive = &scan.directives[index];
    let name_and_operand = || {
        let mut lexer = Lexer::new(&text[directive.span.clone()]);
        let line = lexer.line();
        let operand = Some(line.rest).filter(|rest| rest.len() <= MAX_DIRECTIVE);
        let operand: Vec<_> = token::split(operand.unwrap_or_default()).collect();
        (line.directive.unwrap_or_default().to_vec(), operand)
    };
    Ok(match (&directive.kind, probes) {
        (Kind::Unsupported, _) => Some(Edit::Choose(Vec::new())),
        (Kind::IncludeNext(header), _) if !predictor.loader.agrees_on_next(file, header) => {
            Some(Edit::Choose(Vec::new()))
        }
        (Kind::IncludeNext(header), _) => {
            let (header, loader) = (header.clone(), &mut predictor.loader);
            let found = loader.find(file, &header, true);
            Some(Edit::Include(loader.include(file, &header.name, found)?))
        }
        (Kind::MacroInclude, _) => Some(match &name_and_operand().1[..] {
            [only] if only.is("__FILE__") && !scan.fixed_lines => Edit::Include(Ok(file)),
            operand => Edit::Choose(predictor.candidates(file, operand)?),
        }),
        (Kind::If | Kind::Else, Some(probes)) => match name_and_operand() {
            (name, condition) if name == b"if" || name == b"elif" => {
                let condition = probes.answer(predictor, file, &condition)?;
                condition.map(|text| Edit::Replace([b"#", &name[..], b" ", &text].concat()))
            }
            _ => None,
        },
        _ => None,
    })
}

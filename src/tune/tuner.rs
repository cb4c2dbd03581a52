//! What to try, and the result.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use super::memory;
use super::search::Search;
use super::table::{Row, Table};
use super::variant::Variant;
use crate::cache::Key;
use crate::error::{Error, Result};
use crate::kernel::{Args, Dims, Kernel};
use crate::program::{Program, ProgramBuilder};
use crate::source::DefineValue;

/// The most combinations in one search, before the filter.
const MAX_VARIANTS: usize = 1 << 20;

impl ProgramBuilder {
    /// Starts a search for the fastest variant of a kernel that takes the tuple `A`.
    pub fn tune<'a, A: Args>(&self, kernel: &str) -> Tuner<'a, A> {
        Tuner {
            program: self.clone(),
            kernel: kernel.into(),
            defines: Vec::new(),
            work_groups: vec![Vec::new()],
            filters: Vec::new(),
            problem: String::new(),
            budget: Duration::from_secs(120),
            takes: PhantomData,
        }
    }
}

type Filter<'a> = Box<dyn Fn(&Variant) -> Result<bool> + 'a>;

/// A search over every combination of some defines and work-group sizes.
#[must_use]
pub struct Tuner<'a, A> {
    program: ProgramBuilder,
    kernel: String,
    defines: Vec<(String, Vec<String>)>,
    work_groups: Vec<Vec<usize>>,
    filters: Vec<Filter<'a>>,
    problem: String,
    budget: Duration,
    takes: PhantomData<fn() -> A>,
}

/// The winner of a search.
#[non_exhaustive]
pub struct Tuned<A> {
    /// Its values.
    pub variant: Variant,
    /// Its program.
    pub program: Program,
    /// Its kernel.
    pub kernel: Kernel<A>,
    /// What became of every variant.
    pub table: Table,
    /// Whether the result came from the cache, so that nothing was measured.
    pub remembered: bool,
}

impl<'a, A: Args> Tuner<'a, A> {
    /// Tries each of these values for a macro.
    pub fn define(
        mut self,
        name: &str,
        values: impl IntoIterator<Item = impl DefineValue>,
    ) -> Self {
        let values = values.into_iter().take(MAX_VARIANTS + 1);
        self.defines.retain(|(other, _)| other != name);
        self.defines
            .push((name.into(), values.map(|value| value.to_source()).collect()));
        self
    }

    /// Tries each of these work-group sizes, which [`Variant::range`] applies.
    pub fn work_groups(mut self, sizes: impl IntoIterator<Item = impl Dims>) -> Self {
        // A negative size becomes a size of zero, which no launch accepts.
        let sides = |(count, sides): (u32, [usize; 3])| sides[..count as usize].to_vec();
        let sizes = sizes.into_iter().take(MAX_VARIANTS + 1);
        self.work_groups = sizes
            .map(|size| size.dims().map_or(vec![0], sides))
            .collect();
        self
    }

    /// Leaves out the variants for which `keep` is false, before any is built.
    pub fn filter(mut self, keep: impl Fn(&Variant) -> Result<bool> + 'a) -> Self {
        self.filters.push(Box::new(keep));
        self
    }

    /// Names what is launched, such as its size, so that each problem has a winner of its own.
    pub fn problem(mut self, name: impl fmt::Display) -> Self {
        self.problem = name.to_string();
        self
    }

    /// Tries no more variants after this long, once one has worked. The default is two minutes.
    pub fn budget(mut self, budget: Duration) -> Self {
        self.budget = budget;
        self
    }

    /// Returns the remembered winner, or else searches and remembers it.
    ///
    /// `launch` enqueues the work on the context's own queues. It is timed until they are idle.
    ///
    /// `check` is called once for each variant. It resets the output, calls the function that it
    /// is given, which launches the variant, and says whether the result is right.
    pub fn run(
        &self,
        mut launch: impl FnMut(&mut Kernel<A>, &Variant) -> Result<()>,
        mut check: impl FnMut(&mut dyn FnMut() -> Result<()>) -> Result<bool>,
    ) -> Result<Tuned<A>> {
        let variants = self.variants()?;
        let search = (&self.kernel, &self.problem, self.budget, &variants);
        let key = memory::key(&variants[0].apply(&self.program), &search);
        if let Some(tuned) = key.and_then(|key| self.recall(&key)) {
            return Ok(tuned);
        }
        let mut search = Search {
            program: &self.program,
            kernel: &self.kernel,
            variants: &variants,
            budget: self.budget,
            launch: &mut launch,
            check: &mut check,
        };
        let mut results: Vec<_> = (search.run()?.into_iter().zip(variants))
            .map(|(result, variant)| match result {
                Ok(contender) => (contender.rank(), variant, Some(contender)),
                Err(outcome) => ((true, outcome), variant, None),
            })
            .collect();
        results.sort_by(|a, b| a.0.cmp(&b.0));
        let winner = results[0].2.take();
        let rows = (results.into_iter()).map(|((_, outcome), variant, _)| Row { variant, outcome });
        let table = Table {
            rows: rows.collect(),
        };
        let Some(winner) = winner else {
            let kernel = &self.kernel;
            return Err(Error::Invalid(format!(
                "no variant of `{kernel}` works:\n{table}"
            )));
        };
        key.and_then(|key| memory::remember(&key, &winner.program, &table));
        Ok(Tuned {
            variant: table.rows[0].variant.clone(),
            program: winner.program,
            kernel: winner.kernel,
            table,
            remembered: false,
        })
    }

    fn recall(&self, key: &Key) -> Option<Tuned<A>> {
        let record = memory::recall(&self.program, key)?;
        let variant = record.table.rows.first()?.variant.clone();
        let program = variant.apply(&self.program).build().ok();
        let program = program.filter(|program| record.is_for(program))?;
        Some(Tuned {
            kernel: program.kernel(&self.kernel).ok()?,
            table: record.table,
            variant,
            program,
            remembered: true,
        })
    }

    /// Every combination that the filters keep. There is at least one.
    fn variants(&self) -> Result<Vec<Variant>> {
        let count = (self.defines.iter())
            .try_fold(self.work_groups.len(), |n, (_, values)| {
                n.checked_mul(values.len())
            })
            .filter(|&count| count <= MAX_VARIANTS)
            .ok_or_else(|| {
                Error::Invalid(format!("a search has at most {MAX_VARIANTS} combinations"))
            })?;
        let mut kept = Vec::new();
        for mut number in 0..count {
            // The digits of the number choose the values.
            let mut digit = |base: usize| {
                let digit = number % base;
                number /= base;
                digit
            };
            let variant = Variant {
                work_group: self.work_groups[digit(self.work_groups.len())].clone(),
                defines: (self.defines.iter())
                    .map(|(name, values)| (name.clone(), values[digit(values.len())].clone()))
                    .collect(),
            };
            let mut verdicts = self.filters.iter().map(|keep| keep(&variant));
            if verdicts
                .find(|verdict| !matches!(verdict, Ok(true)))
                .transpose()?
                .is_none()
            {
                kept.push(variant);
            }
        }
        if kept.is_empty() {
            return Err(Error::Invalid("the search has no variant to try".into()));
        }
        Ok(kept)
    }
}

impl<A> fmt::Debug for Tuner<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tuner")
            .field("kernel", &self.kernel)
            .field("defines", &self.defines)
            .field("work_groups", &self.work_groups)
            .finish_non_exhaustive()
    }
}

impl<A> fmt::Debug for Tuned<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tuned({}, {})", self.kernel, self.variant)
    }
}

//! Builds, checks and times the variants.

use std::time::{Duration, Instant};

use super::table::Outcome;
use super::variant::Variant;
use crate::context::OpenCl;
use crate::error::{Error, Result, Severity};
use crate::hash;
use crate::kernel::{Args, Kernel};
use crate::program::{Pending, Program, ProgramBuilder};

/// Before each round, a variant is dropped if even its best time is this many times the
/// leader's best. Noise only adds time, so the best is the fairest.
const MARGINS: [f64; 8] = [2.5, 1.6, 1.3, 1.2, 1.15, 1.15, 1.1, 1.1];
/// A sample repeats the launch for at least this long, so that waiting for it costs little.
const SAMPLE: Duration = Duration::from_millis(1);
/// How many launches are made at most for one sample.
const MOST_LAUNCHES: u32 = 200;

pub(super) type Launch<'a, A> = &'a mut dyn FnMut(&mut Kernel<A>, &Variant) -> Result<()>;
pub(super) type Check<'a> = &'a mut dyn FnMut(&mut dyn FnMut() -> Result<()>) -> Result<bool>;

/// A variant that gave the right result.
pub(super) struct Contender<A> {
    pub program: Program,
    pub kernel: Kernel<A>,
    /// The time of one launch, in each sample.
    times: Vec<Duration>,
    in_race: bool,
}

pub(super) struct Search<'a, A> {
    pub program: &'a ProgramBuilder,
    pub kernel: &'a str,
    pub variants: &'a [Variant],
    pub budget: Duration,
    pub launch: Launch<'a, A>,
    pub check: Check<'a>,
}

impl<A: Args> Search<'_, A> {
    /// What became of each variant, in order.
    pub fn run(&mut self) -> Result<Vec<Result<Contender<A>, Outcome>>> {
        let start = Instant::now();
        // In this order, what fits into the budget is a fair sample.
        let mut order: Vec<_> = (0..self.variants.len()).collect();
        order.sort_by_cached_key(|&index| hash::bytes(&index.to_le_bytes()));
        let programs = self.build(&order, start);
        let mut results: Vec<_> = order.iter().map(|_| Err(Outcome::NotTried)).collect();
        let mut has_winner = false;
        for &index in &order {
            if has_winner && start.elapsed() > self.budget {
                break;
            }
            results[index] = match &programs[index] {
                Ok(program) => self.try_out(program, &self.variants[index])?,
                Err(outcome) => Err(outcome.clone()),
            };
            has_winner |= results[index].is_ok();
        }
        for margin in MARGINS {
            if start.elapsed() > self.budget {
                break;
            }
            self.race(&mut results, margin)?;
        }
        Ok(results)
    }

    /// Builds for half of the budget at most. All of that is over before anything is timed, as
    /// the compilers would disturb it.
    fn build(&self, order: &[usize], start: Instant) -> Vec<Result<Program, Outcome>> {
        // Variants that differ only in their work-group size are neighbours, and share a program.
        let groups: Vec<_> = self
            .variants
            .chunk_by(|a, b| a.defines == b.defines)
            .collect();
        let builders: Vec<_> = groups.iter().map(|g| g[0].apply(self.program)).collect();
        let group_of: Vec<_> = (groups.iter().enumerate())
            .flat_map(|(index, group)| std::iter::repeat_n(index, group.len()))
            .collect();
        let pending = self.program.context().batch(&builders).start();
        order
            .iter()
            .for_each(|&i| pending[group_of[i]].prioritize());
        let mut programs = vec![None; groups.len()];
        let mut has_program = false;
        for group in order.iter().map(|&index| group_of[index]) {
            if has_program && start.elapsed() > self.budget / 2 {
                pending.iter().for_each(Pending::cancel);
            }
            let built =
                programs[group].get_or_insert_with(|| pending[group].wait().map_err(not_built));
            has_program |= built.is_ok();
        }
        let program = |&group: &usize| programs[group].clone().unwrap_or(Err(Outcome::NotTried));
        group_of.iter().map(program).collect()
    }

    /// Checks a variant, which also warms it up, and takes its first sample. Only a failure
    /// of the caller's own check is an error.
    fn try_out(
        &mut self,
        program: &Program,
        variant: &Variant,
    ) -> Result<Result<Contender<A>, Outcome>> {
        let not_launched = |error: &Error| Outcome::NotLaunched(error.to_string());
        let mut kernel = match program.kernel(self.kernel) {
            Ok(kernel) => kernel,
            Err(error) => return Ok(Err(not_launched(&error))),
        };
        let (mut refusal, mut launched) = (None, false);
        let is_right = (self.check)(&mut || {
            launched = true;
            let done = (self.launch)(&mut kernel, variant).and_then(|()| finish(program.context()));
            done.inspect_err(|error| refusal = Some(not_launched(error)))
        });
        if let Some(refusal) = refusal {
            return Ok(Err(refusal));
        } else if !is_right? {
            return Ok(Err(Outcome::Wrong));
        } else if !launched {
            return Err(Error::Invalid(
                "the check must call the function that it is given".into(),
            ));
        }
        let mut contender = Contender {
            program: program.clone(),
            kernel,
            times: Vec::new(),
            in_race: true,
        };
        let sampled = self.sample(&mut contender, variant);
        Ok(sampled.map(|()| contender).map_err(|e| not_launched(&e)))
    }

    /// One more sample of each variant that is within the margin. They take turns, so that
    /// a change in the machine's speed is the same for all.
    fn race(&mut self, results: &mut [Result<Contender<A>, Outcome>], margin: f64) -> Result<()> {
        let leader = results.iter().flatten().map(Contender::best).min();
        let limit = leader.unwrap_or_default().mul_f64(margin);
        for (result, variant) in results.iter_mut().zip(self.variants) {
            let Ok(contender) = result else { continue };
            contender.in_race &= contender.best() <= limit;
            if contender.in_race {
                self.sample(contender, variant)?;
            }
        }
        Ok(())
    }

    fn sample(&mut self, contender: &mut Contender<A>, variant: &Variant) -> Result<()> {
        let launches = match contender.times.iter().min() {
            Some(time) => (SAMPLE.div_duration_f64(*time) as u32).clamp(1, MOST_LAUNCHES),
            None => 1,
        };
        let start = Instant::now();
        (0..launches).try_for_each(|_| (self.launch)(&mut contender.kernel, variant))?;
        finish(contender.program.context())?;
        let time = start.elapsed() / launches;
        // A single short launch is mostly waiting, and only tells how many make a sample.
        let was_too_short = contender.times.is_empty() && time < SAMPLE / 2;
        contender.times.push(time);
        if was_too_short {
            self.sample(contender, variant)?;
            contender.times.remove(0);
        }
        Ok(())
    }
}

impl<A> Contender<A> {
    fn best(&self) -> Duration {
        self.times.iter().copied().min().unwrap_or(Duration::MAX)
    }

    /// Finalists come first, as one lucky sample proves little, and then the faster.
    pub fn rank(&self) -> (bool, Outcome) {
        let mut times = self.times.clone();
        times.sort();
        let (time, samples) = (times[(times.len() - 1) / 2], times.len());
        (!self.in_race, Outcome::Timed { time, samples })
    }
}

fn finish(cl: &OpenCl) -> Result<()> {
    (cl.queues().iter()).try_for_each(|queue| crate::sys::context::finish(queue))
}

fn not_built(error: Error) -> Outcome {
    let first = match &error {
        Error::Cancelled { .. } => return Outcome::NotTried,
        Error::Build(failure) => {
            (failure.diagnostics.iter()).find(|d| d.severity == Severity::Error)
        }
        _ => None,
    };
    Outcome::NotBuilt(first.map_or_else(
        || error.to_string().replace('\n', " "),
        |d| d.message.clone(),
    ))
}

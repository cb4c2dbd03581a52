//! Arguments that are gathered at run time.

use std::fmt;
use std::marker::PhantomData;

use smallvec::SmallVec;

use super::arg::{Arg, ArgType, Args, OwnedArg, RawArg, describe};

/// Arguments whose number and types are known only at run time.
///
/// A `Kernel<ArgList>` checks the list at the launch, as a tuple is checked when its kernel is
/// made. The check is repeated only when the types change.
///
/// ```
/// # use oclkit::{ArgList, BufferExt, OpenCl};
/// # let cl = OpenCl::new()?;
/// let mut saxpy = cl.build("kernels/saxpy.cl")?.kernel::<ArgList>("saxpy")?;
/// let (x, mut y) = (cl.upload(&[1f32, 2.0])?, cl.upload(&[10f32, 20.0])?);
/// let mut args = ArgList::new();
/// args.push(&mut y).push(&x).push(2f32);
/// // SAFETY: each work-item touches one item of each buffer.
/// unsafe { saxpy.launch(2, &args)? };
/// assert_eq!(y.to_vec()?, [12.0, 24.0]);
/// # Ok::<(), oclkit::Error>(())
/// ```
#[derive(Default)]
pub struct ArgList<'a> {
    types: Vec<ArgType>,
    values: Vec<OwnedArg>,
    borrows: PhantomData<&'a ()>,
}

impl<'a> ArgList<'a> {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the next argument. What it borrows stays borrowed while the list is in use.
    pub fn push<A: Arg<At<'a> = A> + 'a>(&mut self, mut arg: A) -> &mut Self {
        self.types.push(describe::<A>);
        self.values.push(OwnedArg::new(A::raw(&mut arg)));
        self
    }
}

impl Args for ArgList<'_> {
    type At<'a> = &'a ArgList<'a>;
    const TYPES: Option<&'static [ArgType]> = None;

    fn types<'a>(list: &Self::At<'a>) -> &'a [ArgType] {
        &list.types
    }

    #[inline]
    fn raw<'r>(list: &'r mut Self::At<'_>) -> impl AsRef<[RawArg<'r>]> {
        SmallVec::<[_; 32]>::from_iter(list.values.iter().map(OwnedArg::raw))
    }
}

impl fmt::Debug for ArgList<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.types.iter().map(|it| it().1))
            .finish()
    }
}

//! Shape rules written as patterns, such as `[n,c] [n] -> [n] [n,c]`.
//!
//! Inputs come before the arrow and outputs after it, in order. Inputs that are left out are not
//! checked, and the last output stands for all that follow it.
//!
//! | Term | Means |
//! |---|---|
//! | `_` | any shape; as an output, an unknown one |
//! | `A` | a whole shape, the same wherever that capital appears |
//! | `[n,3,?]` | a shape of this rank; `n` is the same dim wherever it appears |
//! | `[A,m,n]` | any leading dims, then these; in an output, `A` may stand anywhere |
//! | `#1` | in an output: the shape that input 1 spells; as a dim, its scalar value |
//! | `#1.0` | in an output, as a dim: element 0 of input 1 |
//! | `@name` | in an output: that shape attr; as a dim, that int attr |
//! | `~` | at the start: the importer knows and checks none of this |
//! | `!` | at the start: the importer knows the outputs, but is not known to check the inputs |

use smallvec::SmallVec;

use super::dims::{self, Dims, shape};
use super::{Fault, Res, Site};
use crate::tensor::{Dim, Shape};

#[derive(Default)]
struct Bindings {
    dims: [Dim; 26],
    shapes: SmallVec<(u8, Shape), 2>,
}

/// The names of a bracketed term.
fn names(term: &str) -> Option<SmallVec<&str, 6>> {
    Some(term.strip_prefix('[')?.strip_suffix(']')?.split_terminator(',').collect())
}

fn is_capital(name: &str) -> bool {
    name.as_bytes()[0].is_ascii_uppercase()
}

impl Bindings {
    fn shape(&mut self, name: &str) -> &mut Shape {
        let letter = name.as_bytes()[0];
        let at = self.shapes.iter().position(|bound| bound.0 == letter).unwrap_or_else(|| {
            self.shapes.push((letter, Shape::UNKNOWN));
            self.shapes.len() - 1
        });
        &mut self.shapes[at].1
    }

    fn bind(&mut self, term: &str, given: &Shape) -> Res<()> {
        let Some(names) = names(term) else {
            if is_capital(term) {
                *self.shape(term) = dims::merge(self.shape(term), given)?;
            }
            return Ok(());
        };
        let (names, sizes) = match names.split_first() {
            Some((first, rest)) if is_capital(first) => {
                dims::at_least(given, rest.len())?;
                let Some(all) = given.dims() else { return Ok(()) };
                let (leading, trailing) = all.split_at(all.len() - rest.len());
                self.bind(first, &shape(leading))?;
                (rest, Dims::from(trailing))
            }
            _ => (&names[..], dims::ranked(given, names.len())?),
        };
        for (name, size) in names.iter().zip(sizes) {
            match (name.parse(), name.as_bytes()[0]) {
                (Ok(fixed), _) => dims::exactly(size, fixed)?,
                (_, letter @ b'a'..=b'z') => {
                    let bound = &mut self.dims[usize::from(letter - b'a')];
                    *bound = dims::same(*bound, size)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn build(&mut self, term: &str, site: &Site) -> Res<Shape> {
        let number = |text: &str| text.parse::<usize>().map_err(|_| Fault::Unknown);
        let Some(names) = names(term) else {
            return match term.split_at(1) {
                ("#", input) => site.shape_from_value(number(input)?),
                ("@", attr) => Ok(site.attrs.shape(attr)?),
                ("_", _) => Ok(Shape::UNKNOWN),
                _ => Ok(self.shape(term).clone()),
            };
        };
        let mut out = Dims::new();
        let mut is_ranked = true;
        for name in names {
            let dim = match (name.as_bytes()[0], &name[1..]) {
                (b'A'..=b'Z', _) => {
                    let part = self.shape(name).dims();
                    is_ranked &= part.is_some();
                    out.extend(part.unwrap_or_default());
                    continue;
                }
                (letter @ b'a'..=b'z', _) => self.dims[usize::from(letter - b'a')],
                (b'#', place) => match place.split_once('.') {
                    Some((input, at)) => site.element(number(input)?, number(at)?),
                    None => site.only_element(number(place)?),
                },
                (b'@', attr) => Dim::Known(site.attrs.int(attr)?),
                _ => name.parse().ok().into(),
            };
            out.push(dims::unless_negative(dim));
        }
        Ok(if is_ranked { shape(out) } else { Shape::UNKNOWN })
    }
}

/// Checks a node's inputs against a pattern and sets its outputs.
pub fn apply(pattern: &str, site: &mut Site) -> Res<()> {
    if pattern.starts_with('~') {
        site.beyond_importer()?;
    }
    let outcome = match_terms(pattern.trim_start_matches(['~', '!']), site);
    match outcome {
        Err(Fault::Conflict(reason)) if pattern.starts_with('!') => Err(Fault::Invalid(reason)),
        outcome => outcome,
    }
}

fn match_terms(pattern: &str, site: &mut Site) -> Res<()> {
    let (inputs, outputs) = pattern
        .split_once('>')
        .map_or((pattern, ""), |(inputs, outputs)| (inputs.trim_end_matches('-'), outputs));
    let mut bound = Bindings::default();
    for (index, term) in inputs.split_ascii_whitespace().enumerate() {
        bound.bind(term, site.shape(index))?;
    }
    let mut terms = outputs.split_ascii_whitespace();
    for index in 0..site.outputs.len() {
        site.outputs[index].shape = match (terms.next(), index.checked_sub(1)) {
            (Some(term), _) => bound.build(term, site)?,
            (None, Some(previous)) => site.outputs[previous].shape.clone(),
            (None, None) => break,
        };
    }
    Ok(())
}

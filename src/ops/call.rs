//! What a kernel sees of a node, and running one.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::dims::Dims;
use super::families::complex;
use super::number::{Number, narrow, view, widened_width};
use super::numeric::Tail;
use super::table::{Kernel, Scratch};
use super::value::bytes_of;
use super::{Fact, Fault, MOST_OUTPUTS, Res, Row, Site, Value, ensure_runs, fits_signature, invalid};
use crate::schema::{Attrs, Signature};
use crate::task::Task;
use crate::tensor::{DType, Data, Dim, Tensor};

/// What all the kernels of one run share.
#[derive(Debug)]
pub(crate) struct Machine {
    pub task: Task,
    pub random: fastrand::Rng,
    /// The bytes in use, and the most that may be.
    pub held: u64,
    pub limit: u64,
    /// The further bytes that are set aside for the op in hand.
    working: u64,
    pub(super) cores: Cores,
    /// A buffer that each op reuses.
    outputs: Vec<Fact>,
}

/// Which cores a kernel may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cores {
    All,
    /// Other pieces of the batch are running too, though not on every core.
    Idle,
    One,
}

impl Machine {
    pub fn new(task: Task, seed: u64, limit: u64) -> Self {
        Self {
            task,
            random: fastrand::Rng::with_seed(seed),
            held: 0,
            limit,
            working: 0,
            cores: Cores::All,
            outputs: Vec::new(),
        }
    }

    /// The bytes that are left.
    pub fn room(&self) -> u64 {
        self.limit.saturating_sub(self.held.saturating_add(self.working))
    }

    /// Fails unless this many more bytes fit.
    pub fn afford(&self, bytes: u64) -> Result<(), Fault> {
        let needed = self.held.saturating_add(self.working).saturating_add(bytes);
        if needed > self.limit { Err(Fault::Memory(needed)) } else { Ok(()) }
    }

    /// Counts bytes that stay in use after the op in hand, if they fit.
    pub(super) fn keep(&mut self, bytes: u64) -> Result<(), Fault> {
        self.afford(bytes).map(|()| self.held += bytes)
    }

    /// Fails unless a tensor of these dims fits.
    pub fn afford_tensor(&self, dtype: DType, dims: &[usize]) -> Result<(), Fault> {
        let dims: Dims = dims.iter().map(|&size| Dim::Known(size.try_into().unwrap_or(i64::MAX))).collect();
        self.afford(tensor_size(dtype, &dims)?)
    }
}

/// The bytes of a tensor. Kernels multiply any of its dims together, so even an empty one is refused
/// if that could overflow.
pub(super) fn tensor_size(dtype: DType, dims: &[Dim]) -> Res<u64> {
    let span = dims
        .iter()
        .filter_map(|dim| dim.known())
        .fold(1u64, |span, size| span.saturating_mul(size.max(1) as u64));
    ensure_runs!(span < 1 << 48, "a tensor of shape {} is too large", super::dims::shape(dims));
    Ok(if dims.contains(&Dim::Known(0)) { 0 } else { bytes_of(dtype, span) })
}

/// One node about to run.
pub(super) struct Call<'a> {
    pub op: &'a str,
    pub attrs: Attrs<'a>,
    pub inputs: Vec<Value>,
    /// What the op's rule made of the inputs.
    pub outputs: &'a [Fact],
    pub machine: &'a mut Machine,
    /// The ops that have been fused onto this one.
    pub tail: Option<&'a Tail>,
}

impl Row {
    /// Checks the inputs with the op's rule, and then runs its kernel. A fault comes with the dtype
    /// and shape of each input.
    pub fn evaluate(
        &self,
        op: &str,
        attrs: Attrs,
        signature: &Signature,
        inputs: Vec<Value>,
        machine: &mut Machine,
    ) -> Result<Vec<Value>, (Fault, Vec<String>)> {
        let facts = facts(op, signature, &inputs);
        let facts: SmallVec<_, 3> = facts.iter().collect();
        let run = || {
            let mut outputs = std::mem::take(&mut machine.outputs);
            self.check(op, attrs, signature, &inputs, &facts, &mut outputs)?;
            let results = Call { op, attrs, inputs, outputs: &outputs, machine, tail: None }.run(self);
            machine.outputs = outputs;
            results
        };
        let readable = facts.iter().take_while(|fact| fact.dtype != DType::INVALID);
        run()
            .map_err(|fault| (fault, readable.map(|fact| format!("{} {}", fact.dtype, fact.shape)).collect()))
    }

    /// Holds the inputs to the op's signature and its rule, which fills `outputs`.
    pub(super) fn check<'a>(
        &self,
        op: &'a str,
        attrs: Attrs<'a>,
        signature: &Signature,
        inputs: &[Value],
        facts: &'a [&'a Fact],
        outputs: &'a mut Vec<Fact>,
    ) -> Res<Site<'a>> {
        let taken = signature.inputs.len();
        ensure_runs!(inputs.len() == taken, "it has {} inputs, but takes {taken}", inputs.len());
        for (index, (fact, wanted)) in facts.iter().zip(signature.inputs.dtypes()).enumerate() {
            if fact.dtype == DType::INVALID {
                inputs[index].tensor()?;
            }
            ensure_runs!(
                wanted.base() == fact.dtype,
                "input {index} is {}, but {wanted} is expected",
                fact.dtype
            );
            tensor_size(fact.dtype, fact.shape.dims().unwrap_or_default())?;
        }
        ensure_runs!(fits_signature(signature, taken), "it has more than {MOST_OUTPUTS} outputs");
        let mut site = Site::new(op, attrs, signature, facts, outputs);
        self.apply(&mut site)?;
        Ok(site)
    }
}

/// What an op's rule is told of its inputs.
pub(super) fn facts(op: &str, signature: &Signature, inputs: &[Value]) -> SmallVec<Fact, 3> {
    // To a rule, a reference is the variable itself.
    let fact = |(index, input): (usize, &Value)| match (input.fact(), signature.inputs.dtype(index)) {
        (fact, Some(wanted)) if wanted.is_ref() && fact.dtype == DType::RESOURCE => {
            Fact::new(wanted.base(), fact.held_shape())
        }
        // A split has a size for each output, however many those are.
        (fact, _) if op == "SplitV" && index == 1 => {
            input.tensor().map_or(fact, |sizes| Fact::of_up_to(sizes, signature.outputs.len() + 1))
        }
        (fact, _) => fact,
    };
    inputs.iter().enumerate().map(fact).collect()
}

impl Call<'_> {
    /// Runs a row's kernel, if there is room for all that it may take.
    pub fn run(&mut self, row: &Row) -> Res<Vec<Value>> {
        let kernel = row.kernel.ok_or_else(|| invalid("there is no kernel for it"))?;
        let needed = self.needed(row.scratch)?;
        self.machine.afford(needed)?;
        let outer = self.machine.working;
        self.machine.working = outer.saturating_add(needed);
        let results = self.run_kernel(kernel);
        self.machine.working = outer;
        results
    }

    /// Sets memory aside, until the kernel is done, for a tensor of these dims.
    pub fn reserve(&mut self, dtype: DType, dims: &[usize]) -> Res<()> {
        self.machine.afford_tensor(dtype, dims)?;
        let bytes = bytes_of(dtype, dims.iter().product::<usize>() as u64);
        self.machine.working = self.machine.working.saturating_add(bytes);
        Ok(())
    }

    /// The memory for the inputs that are yet to be read, for the outputs and for working copies.
    fn needed(&self, scratch: Scratch) -> Res<u64> {
        let (first, others, output) = match scratch {
            Scratch::PerElement { first_input, other_inputs, outputs } => {
                (first_input, other_inputs, outputs)
            }
            _ => (0, 0, 0),
        };
        let working = |dtype: DType, elements: u64, bytes: u8| {
            let each = if let Scratch::Widened = scratch { widened_width(dtype) } else { bytes.into() };
            elements.saturating_mul(each)
        };
        let mut needed = 0u64;
        for (index, input) in self.inputs.iter().enumerate() {
            let (dtype, elements) = input.size();
            let copy = match scratch {
                Scratch::SharesInputs => 0,
                Scratch::Widened if ![dtype, DType::BOOL].contains(&self.dtype()) => {
                    elements.saturating_mul(8)
                }
                _ => working(dtype, elements, if index == 0 { first } else { others }),
            };
            // The dims of an output do not tell how much text it takes over.
            let is_text =
                dtype == DType::STRING && self.dtype() == dtype && !matches!(scratch, Scratch::SharesInputs);
            let copy = copy.saturating_add(if is_text { input.bytes() } else { 0 });
            needed = needed.saturating_add(copy).saturating_add(input.unread_bytes());
        }
        for Fact { dtype, shape, .. } in self.outputs {
            let own = tensor_size(*dtype, shape.dims().unwrap_or_default())?;
            if !matches!(scratch, Scratch::SharesInputs) {
                needed = needed.saturating_add(own + working(*dtype, shape.elements().unwrap_or(0), output));
            }
        }
        Ok(needed)
    }

    fn run_kernel(&mut self, kernel: Kernel) -> Res<Vec<Value>> {
        if self.dtype() == DType::STRING
            && let Ok(dims) = self.dims()
        {
            // A gather may repeat any string, and other ops only those of an input smaller than their output.
            let count = self.count()?;
            let gathers = self.op.starts_with("Gather");
            let inputs = self.inputs.iter().filter_map(|input| input.tensor().ok());
            let repeated: Vec<_> = inputs.filter(|input| gathers || input.len() < count).collect();
            self.afford_copies(DType::STRING, &dims, &repeated)?;
        }
        let lasting: u64 = self.inputs.iter().map(Value::lasting_bytes).sum();
        let results = match kernel {
            Kernel::One(_)
                if self.outputs.first().is_some_and(|output| output.shape.elements() == Some(0)) =>
            {
                vec![Tensor::from_data(self.dtype(), self.dims()?, Data::empty(self.dtype())?)?.into()]
            }
            Kernel::One(kernel) => {
                let result = complex::arithmetic(self).unwrap_or_else(|| kernel(self))?;
                self.machine.held += lasting;
                vec![result.into()]
            }
            Kernel::Many(kernel) => kernel(self)?,
        };
        // Parallel kernels leave their work unfinished once they are told to stop.
        self.machine.task.advance(0)?;
        Ok(results)
    }

    /// Fails unless a tensor of these dims fits, even if it is all the longest string of `sources`.
    pub fn afford_copies(&self, dtype: DType, dims: &[usize], sources: &[&Tensor]) -> Res<()> {
        self.machine.afford_tensor(dtype, dims)?;
        let strings = sources.iter().filter_map(|source| source.as_slice::<Vec<u8>>()).flatten();
        let longest = strings.map(Vec::len).max().unwrap_or(0) as u64;
        self.machine.afford(longest.saturating_mul(dims.iter().product::<usize>() as u64))
    }

    pub fn value(&self, index: usize) -> Res<&Value> {
        self.inputs.get(index).ok_or_else(|| invalid(format!("it has no input {index}")))
    }

    /// Moves an input out, so that its memory can be reused if nothing else holds it.
    pub fn take(&mut self, index: usize) -> Value {
        self.inputs.get_mut(index).map(std::mem::take).unwrap_or_default()
    }

    pub fn tensor(&self, index: usize) -> Res<&Tensor> {
        self.value(index)?.tensor()
    }

    pub fn tensors(&self, range: std::ops::Range<usize>) -> Res<Vec<&Tensor>> {
        range.map(|index| self.tensor(index)).collect()
    }

    /// An input's elements, converted if they are not held as `T`.
    pub fn numbers<T: Number>(&self, index: usize) -> Res<Cow<'_, [T]>> {
        view(self.tensor(index)?)
    }

    /// An input's elements, to be overwritten with the result.
    pub fn take_numbers<T: Number>(&mut self, index: usize) -> Res<Vec<T>> {
        match self.take(index) {
            Value::Tensor(tensor) if tensor.dtype() == T::DTYPE => {
                Ok(T::view_mut(&mut tensor.into_data()).map(std::mem::take).unwrap_or_default())
            }
            value => Ok(view(value.tensor()?)?.into_owned()),
        }
    }

    pub fn ints(&self, index: usize) -> Res<Cow<'_, [i64]>> {
        self.numbers(index)
    }

    /// The only element of an input.
    pub fn scalar<T: Number>(&self, index: usize) -> Res<T> {
        let all = self.numbers::<T>(index)?;
        ensure_runs!(
            all.len() == 1,
            "input {index} must be a scalar, but has shape {}",
            self.tensor(index)?.shape()
        );
        Ok(all[0])
    }

    pub fn flag(&self, name: &str) -> bool {
        super::site::flag(self.attrs, name)
    }

    /// The dtype of the first output.
    pub fn dtype(&self) -> DType {
        self.outputs.first().map_or(DType::INVALID, |output| output.dtype)
    }

    /// The dims of the first output.
    pub fn dims(&self) -> Res<Vec<usize>> {
        self.dims_of(0)
    }

    pub fn dims_of(&self, output: usize) -> Res<Vec<usize>> {
        self.outputs.get(output).and_then(|output| output.shape.sizes()).ok_or(Fault::Unknown)
    }

    /// The number of elements of the first output.
    pub fn count(&self) -> Res<usize> {
        Ok(self.outputs.first().and_then(|output| output.shape.elements()).ok_or(Fault::Unknown)? as usize)
    }

    /// The first output, from its elements.
    pub fn finish<T: Number>(&self, elements: Vec<T>) -> Res<Tensor> {
        narrow(elements, self.dtype(), self.dims()?)
    }

    /// The first output, from a tensor that has its elements.
    pub fn shaped(&self, tensor: &Tensor) -> Res<Tensor> {
        Ok(tensor.reshaped(self.dims()?)?)
    }
}

/// The kernel of an op whose rule works out its values.
pub(super) fn as_inferred(call: &mut Call) -> Res<Vec<Value>> {
    let tensor = |fact: &Fact| Ok(fact.tensor_of(fact.constants().ok_or(Fault::Unknown)?)?.into());
    call.outputs.iter().map(tensor).collect()
}

/// The kernel of an op whose outputs are its inputs, without a copy.
pub(super) fn forward_inputs(call: &mut Call) -> Res<Vec<Value>> {
    call.inputs.truncate(call.outputs.len());
    Ok(std::mem::take(&mut call.inputs))
}

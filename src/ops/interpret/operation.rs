//! One operator as it runs: its inputs as real numbers, and the ways to compute with them.

use super::steps;
use crate::catalog::Category;
use crate::catalog::lite::{self, Count, dtype_attr};
use crate::graph::Node;
use crate::ops::number::view;
use crate::ops::{Machine, Res, Resource, Value, ensure_runs, find, invalid};
use crate::proto::op_def::ArgDef;
use crate::proto::{AttrValue, NodeDef};
use crate::schema::{Attrs, Release, Signature};
use crate::tensor::{DType, Quantization, Tensor};

pub struct Operation<'a> {
    pub node: Node<'a>,
    /// Those that are quantized have been taken to real numbers.
    pub inputs: Vec<Value>,
    /// How each was quantized.
    pub scales: Vec<Option<Quantization>>,
    /// Where each is kept, if it is a state.
    states: Vec<Option<Value>>,
    /// The name of each, but for those of a list.
    names: Vec<&'static str>,
    /// Whether inputs and outputs are left as they are stored.
    is_raw: bool,
    pub machine: &'a mut Machine,
}

/// Attrs for one of TensorFlow's ops.
pub type Settings<'a> = &'a [(&'a str, AttrValue)];

impl<'a> Operation<'a> {
    pub fn new(node: Node<'a>, mut inputs: Vec<Value>, moves: bool, machine: &'a mut Machine) -> Res<Self> {
        let is_given = |&(name, count): &(&str, Count)| {
            count == Count::One
                || node.attrs().list(&dtype_attr(name)).is_ok_and(|dtypes| !dtypes.r#type.is_empty())
        };
        let names = lite::inputs(node.op()).filter(is_given).map(|(name, _)| name).collect();
        // Rows of quantized weights may be gathered as floats.
        let widens = node.category() == Category::Gather && node.output_dtype(0).is_some_and(DType::is_float);
        let is_raw = moves && !widens;
        let mut scales = Vec::new();
        let mut states = Vec::new();
        for (input, port) in inputs.iter_mut().zip(node.data_inputs()) {
            let is_state =
                matches!(input, Value::Resource(_)) && node.graph().dtype(port) != Some(DType::RESOURCE);
            states.push(is_state.then(|| input.clone()));
            if is_state {
                *input = std::mem::take(input).read()?;
            }
            let scale = if is_raw { None } else { steps::quantization(node, port)? };
            if let Some(scale) = &scale {
                let elements = input.size().1;
                machine.afford(input.unread_bytes().saturating_add(elements.saturating_mul(12)))?;
                machine.held += 4 * elements;
                *input = steps::dequantize(input.tensor()?, scale)?.into();
            }
            scales.push(scale);
        }
        Ok(Self { node, inputs, scales, states, names, is_raw, machine })
    }

    pub fn attrs(&self) -> Attrs<'a> {
        self.node.attrs()
    }

    pub fn flag(&self, name: &str) -> bool {
        crate::ops::flag(self.attrs(), name)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|own| *own == name).filter(|&position| position < self.inputs.len())
    }

    /// An input that may be absent.
    pub fn optional(&self, name: &str) -> Res<Option<Tensor>> {
        let Some(input) = self.position(name).map(|position| &self.inputs[position]) else { return Ok(None) };
        self.machine.afford(input.unread_bytes())?;
        input.tensor().cloned().map(Some)
    }

    pub fn input(&self, name: &str) -> Res<Tensor> {
        self.optional(name)?.ok_or_else(|| invalid(format!("it lacks its input '{name}'")))
    }

    /// Gives an input its next value, if it is a state. Whatever reads it later sees that.
    pub fn store(&self, name: &str, value: Tensor) -> Res<()> {
        let Some((position, state)) =
            self.position(name).and_then(|at| Some((at, self.states[at].as_ref()?)))
        else {
            return Ok(());
        };
        if let Resource::Variable(_, held) = &mut *state.resource()? {
            *held = match &self.scales[position] {
                Some(scale) => steps::quantize(&value, scale, held.size().0)?.into(),
                None => value.into(),
            };
        }
        Ok(())
    }

    pub fn is_quantized(&self, name: &str) -> bool {
        self.position(name).is_some_and(|position| self.scales[position].is_some())
    }

    /// How an output is to be quantized.
    fn output_scale(&self, slot: usize) -> Res<Option<Quantization>> {
        let is_whole = !self.is_raw && self.node.output_dtype(slot).is_some_and(|dtype| !dtype.is_float());
        Ok(self.node.kind().quantization(slot).filter(|_| is_whole).transpose()?)
    }

    /// The dtype in which an output is computed.
    pub fn output_dtype(&self, slot: usize) -> Res<DType> {
        Ok(self
            .output_scale(slot)?
            .map_or(self.node.output_dtype(slot).unwrap_or_default(), |_| DType::FLOAT))
    }

    /// Runs one of TensorFlow's ops. The attrs that follow from its inputs need not be given.
    pub fn run_values(&mut self, op: &str, inputs: Vec<Value>, settings: Settings) -> Res<Vec<Value>> {
        let found = find(op).zip(Release::newest().op(op));
        let (row, def) = found.ok_or_else(|| invalid(format!("there is no kernel for {op}")))?;
        let mut node = NodeDef::default();
        node.attr.extend(settings.iter().map(|(name, value)| (name.to_string(), value.clone())));
        let dtypes: Vec<_> = inputs.iter().map(|input| input.fact().dtype).collect();
        node.attr.extend(implied(&def.input_arg, &dtypes));
        let attrs = Attrs::new(&node, Some(def));
        let signature = Signature::resolve(def, attrs).map_err(|error| invalid(error.to_string()))?;
        let held = self.machine.held;
        self.machine.held += inputs.iter().map(Value::bytes).sum::<u64>();
        let outputs = row.evaluate(op, attrs, &signature, inputs, self.machine);
        self.machine.held = held;
        outputs.map_err(|(fault, _)| fault)
    }

    /// As [`Self::run_values`], for an op with one result.
    pub fn run<const N: usize>(&mut self, op: &str, inputs: [Tensor; N], settings: Settings) -> Res<Tensor> {
        self.run_values(op, inputs.map(Value::from).into(), settings)?
            .pop()
            .unwrap_or_default()
            .tensor()
            .cloned()
    }

    /// Runs an op that has the operator's outputs, and its options under the same names.
    pub fn run_like(&mut self, op: &str, inputs: Vec<Value>, settings: Settings) -> Res<Vec<Value>> {
        let def = Release::newest().op(op).ok_or_else(|| invalid(format!("there is no kernel for {op}")))?;
        let count = self.node.output_count().unwrap_or(0);
        let dtypes = (0..count).map(|slot| self.output_dtype(slot)).collect::<Res<Vec<_>>>()?;
        let of_outputs = implied(&def.output_arg, &dtypes);
        let own =
            def.attr.iter().filter_map(|attr| Some((&*attr.name, self.attrs().own(&attr.name)?.clone())));
        let of_outputs = of_outputs.iter().map(|(name, value)| (&**name, value.clone()));
        self.run_values(op, inputs, &Vec::from_iter(own.chain(of_outputs).chain(settings.iter().cloned())))
    }

    /// A tensor's elements as floats that may be changed.
    pub fn floats(&self, tensor: &Tensor) -> Res<Vec<f32>> {
        self.machine.afford_tensor(DType::DOUBLE, tensor.dims())?;
        Ok(view(tensor)?.into_owned())
    }

    pub fn map(&self, tensor: &Tensor, change: impl Fn(f32) -> f32) -> Res<Tensor> {
        let mut values = self.floats(tensor)?;
        values.iter_mut().for_each(|value| *value = change(*value));
        crate::ops::number::narrow(values, tensor.dtype(), tensor.dims().to_vec())
    }

    /// Applies the activation that the options name.
    pub fn activate(&mut self, x: Tensor) -> Res<Tensor> {
        match self.attrs().str("fused_activation_function").unwrap_or("NONE") {
            "NONE" => Ok(x),
            "RELU" => self.run("Relu", [x], &[]),
            "RELU6" => self.run("Relu6", [x], &[]),
            "TANH" => self.run("Tanh", [x], &[]),
            "RELU_N1_TO_1" => self.map(&x, |x| x.clamp(-1.0, 1.0)),
            other => Err(invalid(format!("there is no kernel for the activation {other}"))),
        }
    }

    /// Gives results the dtypes of their tensors.
    pub fn finish(&mut self, mut outputs: Vec<Value>) -> Res<Vec<Value>> {
        let count = self.node.output_count().unwrap_or(0);
        ensure_runs!(outputs.len() == count, "it has {count} outputs, but gives {}", outputs.len());
        for (slot, output) in outputs.iter_mut().enumerate() {
            let dtype = self.node.output_dtype(slot).unwrap_or_default();
            if let Some(scale) = self.output_scale(slot)? {
                self.machine.afford(output.size().1.saturating_mul(16))?;
                *output = steps::quantize(output.tensor()?, &scale, dtype)?.into();
            }
            let made = output.fact().dtype;
            ensure_runs!(made == dtype, "its result is {made}, but its tensor is {dtype}");
        }
        Ok(outputs)
    }
}

/// The attrs that some args need in order to stand for tensors of these dtypes.
fn implied(args: &[ArgDef], mut dtypes: &[DType]) -> Vec<(String, AttrValue)> {
    let is_list = |arg: &&ArgDef| !arg.number_attr.is_empty() || !arg.type_list_attr.is_empty();
    let lists = args.iter().filter(is_list).count();
    let length = (dtypes.len() + lists).saturating_sub(args.len()) / lists.max(1);
    let mut attrs = Vec::new();
    for arg in args {
        let Some(own) = dtypes.split_off(..if is_list(&arg) { length } else { 1 }) else { break };
        attrs.push((arg.number_attr.clone(), (own.len() as i64).into()));
        attrs.push((arg.type_list_attr.clone(), own.into()));
        attrs.extend(own.first().map(|&dtype| (arg.type_attr.clone(), dtype.into())));
    }
    attrs.retain(|attr| !attr.0.is_empty());
    attrs
}

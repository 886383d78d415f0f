//! An op's part in the structure of a graph.

use super::unversioned;

/// What an op is to the code that follows values through a graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// A value enters the graph here.
    Input(Input),
    /// Holds its value in an attr.
    Constant,
    /// Holds a value that can be assigned.
    Variable(Storage),
    /// Uses the variable that is its first input.
    Access(Access),
    /// A lookup table.
    Table(Table),
    /// Uses the table that is its first input.
    TableUse(TableUse),
    /// Each output is the input at the same position, unchanged.
    PassThrough,
    /// Gives its first input in another dtype.
    Convert,
    /// Depends on its inputs' shapes, not on their values.
    ShapeOf,
    /// Gives nothing, and exists to wait for other nodes.
    Group,
    /// Runs functions of the library.
    Call(Call),
    /// A part of TensorFlow 1's conditionals and loops.
    Flow(Flow),
    /// A part of saving and restoring.
    Checkpoint(Checkpoint),
    /// Starts an input pipeline, or puts values into one.
    Pipeline,
    /// Makes or writes a summary for TensorBoard.
    Summary,
    /// tfdbg added it to watch a tensor.
    Debug,
    /// The runtime added it to take a value out of its partition.
    Send,
    /// Draws random numbers.
    Random,
    /// A simple computation that patterns are matched on.
    Operator(Operator),
    /// Any other computation.
    Compute,
}

/// Where an input's value comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Input {
    /// It must be fed.
    Placeholder,
    /// It may be fed, and is otherwise its own input.
    Optional,
    /// The caller of its function, or the runtime, gives it.
    Argument,
    /// Another partition sends it.
    Received,
    /// An iterator or a queue gives it.
    Pipeline,
}

/// How a variable is handed to the ops that use it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// As a reference, which is also its value.
    Reference,
    /// As a resource handle.
    Resource,
}

/// What an op does with a variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Gives its whole value.
    Read,
    /// Gives some of its rows.
    Gather,
    /// Asks whether it has a value, or tunes how it is held.
    Inspect,
    /// Replaces its value with the second input.
    Assign,
    /// Changes the value that it has.
    Update,
    /// Gives a random generator's state, and moves it on.
    Advance,
    /// Takes an optimizer's step.
    Optimize,
}

/// The kinds of lookup table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Table {
    /// It fails until something fills it, once.
    Fixed,
    /// It starts out empty and usable.
    Mutable,
    /// As `Mutable`, but its keys or values may be tensors.
    OfTensors,
}

/// What an op does with a lookup table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TableUse {
    /// Looks keys up, or counts them.
    Read,
    /// Fills it from tensors or a dataset.
    Fill,
    /// Fills it from the file that its second input names.
    FillFromFile,
}

/// How an op runs functions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Call {
    /// Once, with its inputs as the arguments and the results as its outputs.
    Direct,
    /// One of two, as its first input is true or false.
    If,
    /// The one that its first input numbers.
    Case,
    /// The body for as long as the condition holds.
    While,
}

impl Call {
    /// The position of the input that becomes the first argument.
    pub fn first_argument(self) -> usize {
        usize::from(matches!(self, Self::If | Self::Case))
    }

    /// The attrs that name the functions whose results become its outputs.
    pub fn function_attrs(self) -> &'static [&'static str] {
        match self {
            Self::Direct => &["f"],
            Self::If => &["then_branch", "else_branch"],
            Self::Case => &["branches"],
            Self::While => &["body"],
        }
    }

    /// The attrs that list the dtypes of the arguments, and of the results.
    pub fn dtype_attrs(self) -> [&'static str; 2] {
        if self == Self::While { ["T", "T"] } else { ["Tin", "Tout"] }
    }
}

/// The primitives of TensorFlow 1's control flow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// Sends its first input to the output that its second chooses; the others are dead.
    Switch,
    /// Gives whichever input is alive.
    Merge,
    /// Takes a value into a loop.
    Enter,
    /// Takes a value out of a loop.
    Exit,
    /// Takes a value to the next trip.
    NextIteration,
    /// Marks a loop's condition.
    LoopCondition,
    /// Runs even if its inputs are dead.
    Trigger,
}

/// The steps of saving and restoring.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Checkpoint {
    /// Writes tensors, or joins the shards that were written.
    Save,
    /// Reads tensors.
    Restore,
    /// Adds a shard's number to a path.
    ShardName,
}

/// Computations that are recognised in patterns, such as a dropout's mask or a path that is put together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    /// A sum, or for strings their concatenation.
    Add,
    /// A difference.
    Subtract,
    /// A product, element by element.
    Multiply,
    /// A quotient.
    Divide,
    /// Rounding down.
    Floor,
    /// A change of sign, or its removal.
    Negate,
    /// Holds values within bounds.
    Clip,
    /// A logarithm, or its inverse.
    Logarithmic,
    /// Whether the first input is below the second.
    Below {
        /// Whether equal inputs pass too.
        or_equal: bool,
    },
    /// Whether the first input is above the second.
    Above {
        /// Whether equal inputs pass too.
        or_equal: bool,
    },
    /// One over the square root, which a norm divides by.
    InverseRoot,
    /// The mean along some axes.
    Mean,
    /// The error function or its complement, which GELU is made of.
    ErrorFunction,
    /// The logistic function.
    Sigmoid,
    /// The hyperbolic tangent.
    Tanh,
    /// Turns scores into shares of one.
    Softmax,
    /// Moves pixels into the batch, so that a plain convolution is dilated.
    Dilate,
    /// Whether its inputs differ.
    Unequal,
    /// Whether both inputs hold.
    And,
    /// Gives its input's values in another shape.
    Reshape,
    /// The second input where the first holds, and otherwise the third.
    Select,
    /// Turns an axis back to front.
    Reverse,
    /// Its inputs side by side on a new axis.
    Stack,
    /// Its string inputs, with a separator between them.
    JoinStrings,
}

impl Class {
    /// The class of the op with this name. Ask a node or a kind instead where there is one.
    pub fn of(op: &str) -> Self {
        // Unlike the first version, it passes nothing on.
        if op == "PrintV2" {
            return Self::Group;
        }
        Self::by_name(unversioned(op)).unwrap_or_else(|| Self::by_family(op))
    }

    fn by_name(stem: &str) -> Option<Self> {
        Some(match stem {
            "Placeholder" => Self::Input(Input::Placeholder),
            "PlaceholderWithDefault" => Self::Input(Input::Optional),
            "_Arg" | "_DeviceArg" => Self::Input(Input::Argument),
            "_Recv" | "_HostRecv" => Self::Input(Input::Received),
            "_Send" | "_HostSend" | "_Retval" | "_DeviceRetval" => Self::Send,
            "Const" | "HostConst" => Self::Constant,

            "Variable" | "AutoReloadVariable" => Self::Variable(Storage::Reference),
            "VarHandleOp" => Self::Variable(Storage::Resource),
            "ReadVariableOp" => Self::Access(Access::Read),
            "ResourceGather" | "ResourceGatherNd" => Self::Access(Access::Gather),
            "VarIsInitializedOp" | "IsVariableInitialized" | "DisableCopyOnRead" => {
                Self::Access(Access::Inspect)
            }
            "RngReadAndSkip" => Self::Access(Access::Advance),
            "Assign" | "AssignVariableOp" => Self::Access(Access::Assign),
            "AssignAdd" | "AssignSub" | "AssignAddVariableOp" | "AssignSubVariableOp" => {
                Self::Access(Access::Update)
            }
            "CountUpTo" | "ResourceCountUpTo" | "StridedSliceAssign" | "ResourceStridedSliceAssign" => {
                Self::Access(Access::Update)
            }

            "HashTable" => Self::Table(Table::Fixed),
            "MutableHashTable" => Self::Table(Table::Mutable),
            "MutableHashTableOfTensors" | "MutableDenseHashTable" => Self::Table(Table::OfTensors),
            "LookupTableFind" | "LookupTableSize" => Self::TableUse(TableUse::Read),
            "InitializeTable" | "InitializeTableFromDataset" | "LookupTableImport" => {
                Self::TableUse(TableUse::Fill)
            }
            "InitializeTableFromTextFile" => Self::TableUse(TableUse::FillFromFile),

            "Identity" | "IdentityN" | "RefIdentity" | "Snapshot" | "DeepCopy" | "Copy" | "CopyHost" => {
                Self::PassThrough
            }
            "StopGradient" | "PreventGradient" | "GuaranteeConst" | "EnsureShape" | "CheckNumerics" => {
                Self::PassThrough
            }
            "Print" | "DebugGradientIdentity" | "DebugGradientRefIdentity" => Self::PassThrough,
            "Cast" | "Dequantize" => Self::Convert,
            "Shape" | "ShapeN" | "Rank" | "Size" | "VariableShape" => Self::ShapeOf,
            "NoOp" | "Assert" => Self::Group,

            "PartitionedCall" | "StatefulPartitionedCall" => Self::Call(Call::Direct),
            "If" | "StatelessIf" => Self::Call(Call::If),
            "Case" | "StatelessCase" => Self::Call(Call::Case),
            "While" | "StatelessWhile" => Self::Call(Call::While),
            "Switch" | "RefSwitch" | "_SwitchN" => Self::Flow(Flow::Switch),
            "Merge" | "RefMerge" | "_XlaMerge" => Self::Flow(Flow::Merge),
            "Enter" | "RefEnter" => Self::Flow(Flow::Enter),
            "Exit" | "RefExit" => Self::Flow(Flow::Exit),
            "NextIteration" | "RefNextIteration" => Self::Flow(Flow::NextIteration),
            "LoopCond" => Self::Flow(Flow::LoopCondition),
            "ControlTrigger" => Self::Flow(Flow::Trigger),

            "Save" | "SaveSlices" | "MergeV2Checkpoints" => Self::Checkpoint(Checkpoint::Save),
            "Restore" | "RestoreSlice" => Self::Checkpoint(Checkpoint::Restore),
            "ShardedFilename" | "ShardedFilespec" => Self::Checkpoint(Checkpoint::ShardName),
            "Multinomial" | "RandomShuffle" | "RandomGamma" | "RandomPoisson" => Self::Random,
            "StatelessMultinomial" | "StatelessShuffle" | "StatelessRandomGamma" => Self::Random,
            "StatelessRandomPoisson" | "StatelessRandomBinomial" | "StatefulRandomBinomial" => Self::Random,
            "ParameterizedTruncatedNormal" | "StatelessParameterizedTruncatedNormal" => Self::Random,
            "MakeIterator" => Self::Pipeline,
            "DebugIdentity" | "DebugNanCount" | "DebugNumericSummary" => Self::Debug,

            "Add" | "AddN" => Self::Operator(Operator::Add),
            "Sub" => Self::Operator(Operator::Subtract),
            "Mul" => Self::Operator(Operator::Multiply),
            "RealDiv" | "Div" => Self::Operator(Operator::Divide),
            "Floor" => Self::Operator(Operator::Floor),
            "Neg" | "Abs" => Self::Operator(Operator::Negate),
            "ClipByValue" | "Maximum" | "Minimum" => Self::Operator(Operator::Clip),
            "Log" | "Log1p" | "LogSoftmax" | "Exp" => Self::Operator(Operator::Logarithmic),
            "Less" | "LessEqual" => Self::Operator(Operator::Below { or_equal: stem == "LessEqual" }),
            "Greater" | "GreaterEqual" => {
                Self::Operator(Operator::Above { or_equal: stem == "GreaterEqual" })
            }
            "Rsqrt" => Self::Operator(Operator::InverseRoot),
            "Mean" => Self::Operator(Operator::Mean),
            "Erf" | "Erfc" => Self::Operator(Operator::ErrorFunction),
            "Sigmoid" => Self::Operator(Operator::Sigmoid),
            "Tanh" => Self::Operator(Operator::Tanh),
            "Softmax" => Self::Operator(Operator::Softmax),
            "SpaceToBatchND" => Self::Operator(Operator::Dilate),
            "NotEqual" => Self::Operator(Operator::Unequal),
            "LogicalAnd" => Self::Operator(Operator::And),
            "Reshape" | "Squeeze" | "ExpandDims" => Self::Operator(Operator::Reshape),
            "Select" => Self::Operator(Operator::Select),
            "Reverse" | "ReverseSequence" => Self::Operator(Operator::Reverse),
            "Pack" => Self::Operator(Operator::Stack),
            "StringJoin" => Self::Operator(Operator::JoinStrings),
            _ => return None,
        })
    }

    fn by_family(op: &str) -> Self {
        let starts = |starts: &[&str]| starts.iter().any(|start| op.starts_with(start));
        if starts(&["IteratorGetNext", "QueueDequeue", "InfeedDequeue", "MultiDeviceIteratorGetNext"]) {
            Self::Input(Input::Pipeline)
        } else if starts(&["QueueEnqueue", "QueueClose"]) {
            Self::Group
        } else if starts(&["Apply", "ResourceApply", "SparseApply", "ResourceSparseApply"]) {
            Self::Access(Access::Optimize)
        } else if starts(&["Scatter", "ResourceScatter"])
            && !matches!(op, "ScatterNd" | "ScatterNdNonAliasingAdd")
        {
            Self::Access(Access::Update)
        } else if starts(&["RandomUniform", "RandomStandardNormal", "TruncatedNormal"])
            || starts(&["StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"])
            || starts(&["StatefulUniform", "StatefulStandardNormal", "StatefulTruncatedNormal"])
        {
            Self::Random
        } else if op.contains("Summary") && !op.starts_with("BoostedTrees") {
            Self::Summary
        } else {
            Self::Compute
        }
    }

    /// Whether it is fed or may be: a placeholder, with or without a default.
    pub fn is_placeholder(self) -> bool {
        matches!(self, Self::Input(Input::Placeholder | Input::Optional))
    }

    /// Whether it is a variable of either kind.
    pub fn is_variable(self) -> bool {
        matches!(self, Self::Variable(_))
    }

    /// Whether it changes the variable that is its first input.
    pub fn writes_variable(self) -> bool {
        matches!(self, Self::Access(Access::Assign | Access::Update | Access::Optimize))
    }

    /// Whether it puts entries into the table that is its first input.
    pub fn fills_table(self) -> bool {
        matches!(self, Self::TableUse(TableUse::Fill | TableUse::FillFromFile))
    }

    /// Whether its output is its input's value: it passes that through, or reads it from a variable.
    pub fn keeps_value(self) -> bool {
        matches!(self, Self::PassThrough | Self::Access(Access::Read))
    }

    /// Whether only the runtime puts it at the top level of a graph.
    pub fn is_runtime_made(self) -> bool {
        matches!(self, Self::Input(Input::Argument | Input::Received) | Self::Send)
    }

    /// How it runs functions, if it is a call, a conditional or a loop.
    pub fn call(self) -> Option<Call> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_of_an_op_share_its_class_and_look_alikes_do_not() {
        assert_eq!(Class::of("VariableV2"), Class::Variable(Storage::Reference));
        assert_eq!(Class::of("PlaceholderV2"), Class::Input(Input::Placeholder));
        assert_eq!(Class::of("ResourceScatterNdAdd"), Class::Access(Access::Update));
        for op in ["ScatterNd", "SaveDatasetV2", "MergeV", "IdentityReaderV2", "Addons>Gelu"] {
            assert_eq!(Class::of(op), Class::Compute, "{op}");
        }
    }
}

//! The tensors that an anatomy runs between.

use foldhash::HashMap;

use crate::catalog::Class;
use crate::format::{Model, signature_tensors};
use crate::graph::{Body, BodyId, NodeId, Port, Roles};

/// What is fed and fetched.
pub(super) struct Ends {
    /// The signature's key.
    pub signature: Option<String>,
    /// The top level, unless an export has nothing there to go by.
    pub body: BodyId,
    /// The signature's inputs, with their aliases.
    pub fed: HashMap<NodeId, String>,
    /// Each result, with its name.
    pub results: Vec<(Port, String)>,
    /// If they were worked out.
    pub roles: Option<Roles>,
}

impl Ends {
    /// Those of the signature with this key, or else the first signature, or else the graph's likely results.
    pub fn new(model: &Model, key: Option<&str>) -> Self {
        let graph = &model.graph;
        let mut ends = Self {
            signature: None,
            body: BodyId::TOP,
            fed: HashMap::default(),
            results: Vec::new(),
            roles: None,
        };
        if let Some((key, def)) =
            model.signatures().find(|signature| key.is_none_or(|key| signature.0 == key))
        {
            let side = |side| {
                signature_tensors(side).into_iter().filter_map(|end| {
                    let (node, slot) =
                        graph.find_tensor(&end.tensor).filter(|found| found.0.body().name().is_none())?;
                    Some((Port::new(node.id(), slot.unwrap_or(0)), end.alias))
                })
            };
            ends.fed = side(&def.inputs).filter_map(|(port, alias)| Some((port.source()?, alias))).collect();
            ends.results = side(&def.outputs).collect();
            ends.signature = Some(key.into());
        }
        if !ends.results.is_empty() {
            return ends;
        }
        if let Some(body) = largest_function(model).filter(|_| model.is_object_export()) {
            ends.body = body.id();
            ends.results = body.returns().iter().map(|value| (value.port, value.name.clone())).collect();
            return ends;
        }
        let roles = graph.roles();
        ends.results =
            roles.outputs.iter().map(|&id| (Port::new(id, 0), graph.node(id).name().into())).collect();
        Self { roles: Some(roles), ..ends }
    }
}

fn largest_function(model: &Model) -> Option<Body<'_>> {
    let saves = model.graph.bodies_leading_to(|op| matches!(op.traits.class, Class::Checkpoint(_)));
    model.graph.functions().filter(|body| !saves[body.id().index()]).max_by_key(|body| body.nodes().len())
}

//! Mends the configuration in an `.h5` file for Keras 3. The weights stay byte for byte.

use std::io;

use super::{Adapted, gather, hdf5};
use crate::catalog::keras::Version;
use crate::check::keras::Review;
use crate::edit::{Destination, EditError, Result, Written};
use crate::format::keras::{Packaging, json};
use crate::format::{self, Model, OpenOptions};
use crate::output::{check_keeps_model, write_file};
use crate::task::Task;

pub(super) fn adapt(model: &Model, destination: &Destination, task: &Task) -> Result<Adapted> {
    let refuse = |why: &str| EditError::Refused(format!("{}: {why}", model.path.display()));
    let keras = model.keras.as_deref().filter(|keras| keras.packaging == Packaging::Hdf5).ok_or_else(|| {
        refuse("only a whole model in an .h5 file is adapted for Keras 3; in Keras 2, model.save('old.h5') writes one")
    })?;
    if let Some(warning) = model.warnings.first() {
        return Err(refuse(&format!("{warning}, and an edit would hide that")));
    }
    if let Some(link) = keras.links.first() {
        return Err(refuse(&format!("it refers to another file, which Keras never writes: {link}")));
    }
    let path = &destination.path;
    if !path.extension().is_some_and(|ending| ending == "h5" || ending == "hdf5") {
        return Err(EditError::Refused(format!(
            "{}: Keras 3 reads this only if its name ends in .h5",
            path.display()
        )));
    }
    check_keeps_model(path, || model.files())?;

    let review = Review::new(keras, Some(Version::Three));
    let mut bytes = keras.hdf5.clone();
    for (name, old, new) in [
        ("model_config", &keras.config, &review.config),
        ("training_config", &keras.training, &review.training),
    ] {
        if old != new {
            bytes = hdf5::with_text(&bytes, name, json::print(new).as_bytes())
                .map_err(|why| refuse(&why.to_string()))?;
        }
    }
    let options = OpenOptions { task: task.clone(), ..OpenOptions::default() };
    let copy =
        format::open_bytes(path, bytes.clone(), &options).map_err(|error| refuse(&error.to_string()))?;
    if !copy.warnings.is_empty() || copy.size() != model.size() {
        return Err(refuse("the mended copy would not hold the same model"));
    }
    task.begin("writing", bytes.len());
    write_file(path, destination.replace, &model.snapshot, task, |draft| {
        io::copy(&mut bytes.reader(), draft).map(drop)
    })?;
    Ok(Adapted {
        model: copy.into(),
        changes: gather(
            review.obstacles.into_iter().filter_map(|obstacle| Some((obstacle.mend?, obstacle.layer))),
        ),
        written: Written {
            path: path.clone(),
            message: model.format.label,
            is_text: false,
            bytes: bytes.len(),
            notes: Vec::new(),
        },
    })
}

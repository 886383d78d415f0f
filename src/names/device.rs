//! Device names, such as `/job:worker/task:3/device:GPU:0`.

use std::fmt;

use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::character::complete::{char, u32 as number};
use nom::combinator::{opt, value};
use nom::sequence::preceded;
use nom::{IResult, Parser};

use super::identifier;

/// A parsed device name. A part that is `*` or left out is `None`. It displays in TensorFlow's canonical form.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Device<'a> {
    /// The job.
    pub job: Option<&'a str>,
    /// The replica.
    pub replica: Option<u32>,
    /// The task.
    pub task: Option<u32>,
    /// The type of device, such as `GPU`.
    pub kind: Option<&'a str>,
    /// The device's number.
    pub id: Option<u32>,
}

fn any_number(text: &str) -> IResult<&str, Option<u32>> {
    alt((value(None, char('*')), number.map(Some))).parse(text)
}

fn any_name(text: &str) -> IResult<&str, Option<&str>> {
    alt((value(None, char('*')), identifier.map(Some))).parse(text)
}

impl<'a> Device<'a> {
    /// `None` if the name is malformed.
    pub fn parse(mut text: &'a str) -> Option<Self> {
        let mut device = Self::default();
        if text == "/" {
            return Some(device);
        }
        while !text.is_empty() {
            (text, device) = device.with_next_part(text).ok()?;
        }
        Some(device)
    }

    fn with_next_part(self, text: &'a str) -> IResult<&'a str, Self> {
        let legacy = alt((
            value("CPU", alt((tag("/cpu:"), tag("/CPU:")))),
            value("GPU", alt((tag("/gpu:"), tag("/GPU:")))),
        ));
        alt((
            preceded(tag("/job:"), any_name).map(|job| Self { job, ..self }),
            preceded(tag("/replica:"), any_number).map(|replica| Self { replica, ..self }),
            preceded(tag("/task:"), any_number).map(|task| Self { task, ..self }),
            preceded(tag("/device:"), (any_name, opt(preceded(char(':'), any_number))))
                .map(|(kind, id)| Self { kind, id: id.flatten(), ..self }),
            (legacy, any_number).map(|(kind, id)| Self { kind: Some(kind), id, ..self }),
        ))
        .parse(text)
    }

    /// Whether any single machine has it: no other job or task, and no device but the first CPU.
    pub fn is_everywhere(&self) -> bool {
        self.job.is_none_or(|job| job == "localhost")
            && self.kind.is_none_or(|kind| kind == "CPU")
            && [self.replica, self.task, self.id].iter().all(|number| number.unwrap_or(0) == 0)
    }
}

impl fmt::Display for Device<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.job.map_or(Ok(()), |job| write!(f, "/job:{job}"))?;
        self.replica.map_or(Ok(()), |replica| write!(f, "/replica:{replica}"))?;
        self.task.map_or(Ok(()), |task| write!(f, "/task:{task}"))?;
        match (self.kind, self.id) {
            (Some(kind), Some(id)) => write!(f, "/device:{kind}:{id}"),
            (Some(kind), None) => write!(f, "/device:{kind}:*"),
            (None, _) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_order_becomes_canonical() {
        for (text, want) in [
            ("/", ""),
            ("/gpu:1/task:2/job:w", "/job:w/task:2/device:GPU:1"),
            ("/device:TPU/replica:*", "/device:TPU:*"),
            ("/cpu:0/device:cpu:3", "/device:cpu:3"),
        ] {
            assert_eq!(Device::parse(text).unwrap().to_string(), want);
        }
    }

    #[test]
    fn malformed_names() {
        for text in ["cpu:0", "/Cpu:0", "/tpu:0", "/job:a-b", "/cpu:0/"] {
            assert_eq!(Device::parse(text), None, "{text}");
        }
    }
}

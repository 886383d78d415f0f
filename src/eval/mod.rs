//! Runs part of a graph on the CPU.

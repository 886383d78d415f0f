//! Diagrams of a graph, in character cells.

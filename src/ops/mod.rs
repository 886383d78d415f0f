//! Each op's shape rule and kernel.

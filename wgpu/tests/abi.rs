//! Has a C program hold src/abi.rs to the headers in $WEBGPU_INCLUDE_DIR. ctest runs this.
#![allow(dead_code, non_snake_case)]

#[path = "../src/abi.rs"]
mod abi;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

#[test]
fn sizes_offsets_and_constants_are_those_of_the_headers() {
    let layouts = abi::LAYOUTS.iter().map(|&(expression, value)| (expression, value as u64));
    let checks: String = layouts
        .chain(abi::CONSTANTS.iter().copied())
        .map(|(expression, value)| {
            format!("assert({} == {value}U);\n", expression.replace("r#", ""))
        })
        .collect();
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("abi");
    let source = program.with_extension("c");
    let includes = "#include <assert.h>\n#include <wgpu.h>\n#include \"gpu/pteron_wgpu.h\"";
    fs::write(&source, format!("{includes}\nint main(void) {{\n{checks}}}\n")).unwrap();

    let headers = env::var("WEBGPU_INCLUDE_DIR").expect("set WEBGPU_INCLUDE_DIR");
    let mut compiler = Command::new(env::var("CC").unwrap_or("cc".into()));
    compiler.args(["-I../src", "-isystem", &headers, "-o"]).args([&program, &source]);
    assert!(compiler.status().unwrap().success());
    assert!(Command::new(program).status().unwrap().success());
}

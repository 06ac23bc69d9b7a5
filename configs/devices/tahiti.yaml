format: 1
extends: _gcn.yaml
summary: Radeon HD 7970
aliases: [HD 7970]
llvm_target: {value: tahiti, origin: "defined: LLVM's name for the chip"}

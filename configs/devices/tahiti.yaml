format: 1
extends: _gcn.yaml
summary: Radeon HD 7970
aliases: [HD 7970]


defaults: [cyclegan, _self_]

target_semantic: 0.1 # the target's half of the semantic loss, as a share of content.semantic
content: {semantic: 0.1, judge: both}

defaults: [cut_paper, fastcut, _self_]

translator: {options: {nce: 10}}

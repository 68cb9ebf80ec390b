pipeline: [zip: {inputs: [[range: 3], [range: 3, rename: {index: b}]]}, cache, repeat: 2, take: 5]

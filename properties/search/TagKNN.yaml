tag_weight: {low: 0.1, high: 10, log: true}
shrinkage: [0, 5, 10, 20, 50]

n_neighbours: [100, 500, 1500]
position_scale: {low: 0.5, high: 10, log: true}
age_scale: {low: 0.1, high: 10, log: true}
distance_scale: {low: 0.5, high: 10, log: true}

# The variants that the paper names: what each adds to the name, and its settings.
"-RNN": {rnn_attention_layers: 0}
"-noise": {rnn_attention_layers: 0, gnn_attention_layers: 0}
"-avg": {fusion: mean}
"-FFN": {fusion: ffn}

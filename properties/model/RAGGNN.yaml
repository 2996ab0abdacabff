embedding_size: 100
hidden_size: ~              # The LSTM's width. By default, embedding_size.
rnn_layers: 1
gnn_layers: 1
rnn_attention_layers: 1     # 0: RAGGNN-RNN
gnn_attention_layers: 1     # Both 0: RAGGNN-noise
n_heads: 1
fusion: gate                # gate | mean (-avg) | ffn (-FFN)
dropout_prob: 0.2           # In the attention blocks.
MAX_ITEM_LIST_LENGTH: 20

train_batch_size: 512
learning_rate: 0.001
reg_weight: 0.005
train_neg_sample_args: ~
loss_type: CE

# Beyond the paper.
paper_form: False           # True: a benchmark's tuned settings are those for the paper's model.
similarity: dot             # dot | cosine
temperature: 0.08           # Divides cosine scores.
embedding_dropout: 0.0
click_residual: False       # Add a mean of the clicks' embeddings to the session's vector.
lr_decay: 1.0               # Multiplies the learning rate after every lr_decay_epochs.
lr_decay_epochs: 3
sampled_negatives: ~        # A softmax over this many draws and the batch's targets, not all items.

epochs: 100
eval_step: 1
stopping_step: 4            # It stops at the fifth epoch without a gain.

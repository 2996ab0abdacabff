# The variants that the paper names: what each adds to the name, and its settings.
" w/o G": {local_input: shared}
" w/o agg": {aggregation: none}
" w/o sam": {pretraining: none}
" adaptive": {aggregation: adaptive}
" sum": {aggregation: sum}
" no editing": {editing: none}
" top-k only": {editing: top}

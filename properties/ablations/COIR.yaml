# The variants that the paper names: what each adds to the name, and its settings.
" alpha=0": {alpha: 0.0}
" K=1": {max_order: 1}
" no tags": {TAG_FIELD: ~}

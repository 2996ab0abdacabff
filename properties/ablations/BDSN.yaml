# The variants that the paper names: what each adds to the name, and its settings.
" GRUSN": {use_gaps: False}
" BD-Sep": {share_layer: False}

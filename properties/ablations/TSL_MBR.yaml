# The variants that the paper names: what each adds to the name, and its settings.
"-1": {schedule: unfrozen}
"-2": {schedule: joint}
"-3": {schedule: target_only}
"-G": {local_input: shared}
"-O": {fusion: target}
"-M": {local_input: shared, fusion: target}
"-sep": {local_input: separate}

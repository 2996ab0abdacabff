paper_form: True

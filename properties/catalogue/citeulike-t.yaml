summary: 7,947 users, 25,975 articles with tags
credit: CiteULike; Wang, Chen and Li, IJCAI 2013
url: https://raw.githubusercontent.com/js05212/citeulike-t/4f103c6ea0fe407b23be230837b65517e613c34a
form: lists
files:
  users.dat: {holds: users, git_blob: "a363574955fa4def72e3025ee79c2e36b9a05fd0"}
  tag-item.dat: {holds: tags, git_blob: "017f7e39c6d48a231a9a71c2e55c91624e6ec624"}

# Writes the ```cpp blocks of the given pages to the file `output`, as one CUDA program.
#
# - An #include goes to the top.
# - A definition goes into its page's namespace, where later blocks see it too. It starts in the
#   first column, with one of the words in `definition`, and ends with a } in the first column or
#   at the end of the same line.
# - The other lines of a block make a function's body. Before them come context/all.hpp and then
#   context/PAGE.hpp, if there is one, each in a scope of its own, so that names can be hidden.
#
# A block in a language that is not listed is an error, so that no spelling of C++ slips by.

BEGIN {
  definition = "^(__global__|__device__|MORTREE_HOST_DEVICE|template|struct|class|void|int main)[ (]"
  other_languages = "^(cmake|json|mermaid|python|sh|text)$"
}

function located(line) { return "#line " FNR " \"" FILENAME "\"\n" line "\n" }

function fail(message) {
  print FILENAME ":" FNR ": " message > "/dev/stderr"
  failed = 1
  exit 1
}

function finish_block(page, context) {
  page = FILENAME
  gsub(/.*\/|\.md$/, "", page)
  context = "\"context/" page ".hpp\""
  gsub(/[^A-Za-z0-9]/, "_", page)
  blocks = blocks "namespace page_" page " {\n" definitions
  if (statements != "") {
    blocks = blocks "void block_" FNR "() {\n#include \"context/all.hpp\"\n{\n"
    blocks = blocks "#if __has_include(" context ")\n#include " context "\n#endif\n"
    blocks = blocks "{\n" statements "}}}\n"
  }
  blocks = blocks "}\n"
  definitions = statements = ""
}

FNR == 1 && language != "" { fail("a block on the page before this one has no end") }

/^ *(```|~~~)/ {
  if (language == "") {
    language = $0
    gsub(/[ `~]/, "", language)
    if (language != "cpp" && language !~ other_languages) {
      fail("mark this block as cpp, or as one of " other_languages)
    }
  } else {
    if (in_definition) fail("a definition in this block does not end with a } in the first column")
    if (language == "cpp") finish_block()
    language = ""
  }
  next
}

language != "cpp" || /^$/ { next }
/^#include/ { includes = includes located($0); next }
in_definition { definitions = definitions located($0); in_definition = !/^}/; next }
$0 ~ definition { definitions = definitions located($0); in_definition = !/};? *(\/\/.*)?$/; next }
{ statements = statements located($0) }

END {
  if (failed) exit 1
  if (language != "") fail("the last block has no end")
  printf "#include \"prelude.hpp\"\n%s%sint main() {}\n", includes, blocks > output
}

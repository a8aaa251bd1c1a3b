# Fails if the linker could replace a function in the CPU files of LIBRARY with its copy in CALLER.

function(weak_functions file result)
  execute_process(COMMAND ${NM} --print-file-name ${file} OUTPUT_VARIABLE listing
    COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "\\.cpp\\.o:[ 0-9a-f]* W _Z[A-Z]*7mortree[^\n]*" found "${listing}")
  list(TRANSFORM found REPLACE ".* " "")
  list(REMOVE_DUPLICATES found)
  set(${result} ${found} PARENT_SCOPE)
endfunction()

weak_functions(${CALLER} callers)
weak_functions(${LIBRARY} librarys)
if(NOT callers)
  message(FATAL_ERROR "Found no inline function in ${CALLER}")
endif()
set(callers_alone ${callers})
list(REMOVE_ITEM callers_alone ${librarys})
list(REMOVE_ITEM callers ${callers_alone})
if(callers)
  list(JOIN callers "\n" names)
  message(FATAL_ERROR "These need MORTREE_OWN_COPY:\n${names}")
endif()

# Architecture names. The rules are those of lib/target/arch.c; they are needed here before anything is built.
include_guard(GLOBAL)

# Sets `out` to the rows of the table of GPUs that match `pattern`. The table is installed beside this file.
function(_offcut_gpu_rows pattern out)
  set(table "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gpus.in")
  if(NOT EXISTS "${table}")
    set(table "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../lib/target/gpus.in")
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${table}")
  file(STRINGS "${table}" rows REGEX "${pattern}")
  set(${out} "${rows}" PARENT_SCOPE)
endfunction()

# Sets `out` to the target ID as clang spells it: gfx90a:sramecc+:xnack- for GFX90A-xnack--sramecc+.
function(_offcut_normalize_architecture caller name out)
  string(TOLOWER "${name}" lower)
  set(processor "gfx[0-9]+(-[0-9]+)?-generic|gfx[0-9][0-9a-f][0-9a-f]+(-strict)?")
  if(NOT lower MATCHES "^(${processor})(([-:](sramecc|xnack)[-+])*)$" OR lower MATCHES "xnack.*xnack|sramecc.*sramecc")
    message(FATAL_ERROR
      "${caller}: '${name}' is not an AMD architecture such as gfx90a, gfx90a:xnack- or gfx11-generic")
  endif()
  string(REGEX MATCH "^(${processor})" id "${lower}")
  foreach(feature IN ITEMS sramecc xnack)
    if(lower MATCHES "${feature}[-+]")
      string(APPEND id ":${CMAKE_MATCH_0}")
    endif()
  endforeach()
  set(${out} "${id}" PARENT_SCOPE)
endfunction()

# Sets `out` to the target IDs in `text`, which commas, semicolons or spaces separate, each once and in order.
function(_offcut_parse_architectures caller text out)
  string(REGEX MATCHALL "[^,; \t\r\n]+" names "${text}")
  set(ids "")
  foreach(name IN LISTS names)
    _offcut_normalize_architecture("${caller}" "${name}" id)
    # Runtimes have no best-match rule, so no device may match two entries of one processor.
    string(REGEX REPLACE ":.*" "" processor "${id}")
    string(REGEX REPLACE "(sramecc|xnack)[-+]" "\\1" features "${id}")
    if(DEFINED _offcut_first_${processor} AND NOT features STREQUAL "${_offcut_features_${processor}}")
      message(FATAL_ERROR "${caller}: ${_offcut_first_${processor}} and ${id} cannot be combined; "
        "the entries for one processor must name the same features")
    endif()
    set(_offcut_first_${processor} "${id}")
    set(_offcut_features_${processor} "${features}")
    list(APPEND ids "${id}")
  endforeach()
  list(REMOVE_DUPLICATES ids)
  set(${out} "${ids}" PARENT_SCOPE)
endfunction()

# Sets `out` to the processors that a generic target covers; empty for any other name.
function(_offcut_covered_processors generic out)
  _offcut_gpu_rows("^AMD_GPU.*, \"${generic}\"," rows)
  list(TRANSFORM rows REPLACE "^AMD_GPU.\"([^\"]+)\".*$" "\\1")
  set(${out} "${rows}" PARENT_SCOPE)
endfunction()

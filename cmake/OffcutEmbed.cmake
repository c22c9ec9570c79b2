# Makes the static library of offcut_add_fatbin(EMBED). Its source is written at build time, by
# OffcutEmbedScript.cmake; its header needs nothing that is built, and is written now.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/OffcutArchitectures.cmake")

# Sets `out` to the rows of the look-up table, best first: code for the processor itself, then generic code.
function(_offcut_lookup_rows caller architectures file_count out)
  set(exact "")
  set(generic "")
  set(index 0)
  foreach(id IN LISTS architectures)
    set(features "")
    foreach(feature IN ITEMS sramecc xnack)
      set(sign 0)
      if(id MATCHES ":${feature}([-+])")
        set(sign "'${CMAKE_MATCH_1}'")
      endif()
      string(APPEND features ", ${sign}")
    endforeach()
    string(REGEX REPLACE ":.*" "" processor "${id}")
    string(APPEND exact "    { \"${processor}\"${features}, ${index} },\n")
    _offcut_covered_processors(${processor} covered)
    if(processor MATCHES "-generic$" AND NOT covered)
      message(FATAL_ERROR "${caller}: EMBED does not know which devices ${processor} covers")
    endif()
    foreach(member IN LISTS covered)
      string(APPEND generic "    { \"${member}\"${features}, ${index} },\n")
    endforeach()
    if(file_count GREATER 1)
      math(EXPR index "${index} + 1")
    endif()
  endforeach()
  set(${out} "${exact}${generic}" PARENT_SCOPE)
endfunction()

function(_offcut_add_embedding caller name files architectures folder per_config)
  if(CMAKE_C_COMPILER_LOADED)
    set(extension c)
  elseif(CMAKE_CXX_COMPILER_LOADED)
    set(extension cpp)
  elseif(CMAKE_HIP_COMPILER_LOADED)
    set(extension hip)
  else()
    message(FATAL_ERROR "${caller}: EMBED needs the C, CXX or HIP language to be enabled")
  endif()

  # Of two libraries that define one function, a linker takes the first without a word.
  string(MAKE_C_IDENTIFIER "${name}_fatbin" symbol)
  get_property(owner GLOBAL PROPERTY _OFFCUT_OWNER_${symbol})
  if(NOT "${owner}" STREQUAL "")
    message(FATAL_ERROR "${caller}: ${symbol}_find() is already defined by the target ${owner}")
  endif()
  set_property(GLOBAL PROPERTY _OFFCUT_OWNER_${symbol} "${name}")

  set(modules "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  list(LENGTH files count)
  _offcut_lookup_rows("${caller}" "${architectures}" ${count} rows)
  list(JOIN architectures " " architecture_text)
  configure_file("${modules}/fatbin.h.in" "${folder}/include/${name}_fatbin.h" @ONLY)
  file(CONFIGURE OUTPUT "${folder}/rows.txt" CONTENT "${rows}" @ONLY)

  set(source "${folder}${per_config}/${name}_fatbin.${extension}")
  add_custom_command(OUTPUT "${source}"
    COMMAND "${CMAKE_COMMAND}" "-Dname=${name}" "-Dsymbol=${symbol}" "-Dfiles=${files}"
      "-Drows_file=${folder}/rows.txt" "-Doutput=${source}" -P "${modules}/OffcutEmbedScript.cmake"
    DEPENDS ${files} "${folder}/rows.txt" "${modules}/OffcutEmbedScript.cmake" "${modules}/fatbin.c.in"
    COMMENT "Embedding fat binaries in ${name}"
    VERBATIM)

  add_library(${name} STATIC "${source}")
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}/include>")
  # The source reads local files through top-level assembly, which suits neither a launcher that compiles
  # elsewhere nor link-time optimisation. It has no device code, and hipcc must not take it for HIP.
  target_compile_options(${name} PRIVATE -fno-lto "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-x c++>")
  set_target_properties(${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD OFF
    C_COMPILER_LAUNCHER "" CXX_COMPILER_LAUNCHER "" HIP_COMPILER_LAUNCHER ""
    OFFCUT_FATBIN_HEADER "${folder}/include/${name}_fatbin.h")
endfunction()

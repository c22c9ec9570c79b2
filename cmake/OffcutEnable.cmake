# offcut_enable(<target> [COMPRESS <mode>])
#
# Compiles the target's HIP sources through the launcher, and its C++ sources too if the C++ compiler is hipcc
# or clang. A launcher that the target already has is kept. A second call can only change the mode.
include_guard(GLOBAL)
include("${CMAKE_CURRENT_LIST_DIR}/OffcutArguments.cmake")

# Sets `out` to the enabled languages whose compiler may be given device code that the launcher splits.
function(_offcut_device_languages out)
  set(languages "")
  foreach(language IN ITEMS HIP CXX)
    if(CMAKE_${language}_COMPILER_LOADED AND CMAKE_${language}_COMPILER_ID MATCHES "Clang")
      list(APPEND languages ${language})
    endif()
  endforeach()
  set(${out} "${languages}" PARENT_SCOPE)
endfunction()

# Puts Offcut into the list `words`, with `prefix` in place of the one that an earlier call gave it.
#
# A compiler cache goes behind Offcut, which passes it every command that it does not split; in front, it
# would take Offcut for the compiler. Any other wrapper stays in front, so that Offcut sees the real compiler.
function(_offcut_chain_launcher words prefix out)
  get_property(launcher GLOBAL PROPERTY _OFFCUT_LAUNCHER)
  set(before "")
  set(after "")
  foreach(word IN LISTS words)
    if(word MATCHES "(^|/)offcut$")
      set(launcher "${word}")
    elseif(NOT after STREQUAL "" OR word MATCHES "^(/.*/)?s?ccache$")
      list(APPEND after "${word}")
    else()
      list(APPEND before "${word}")
    endif()
  endforeach()
  if(prefix)
    string(REGEX REPLACE "(^|;)env;OFFCUT_COMPRESS=[a-z0-9]+$" "" before "${before}")
  endif()
  set(${out} ${before} ${prefix} "${launcher}" ${after} PARENT_SCOPE)
endfunction()

function(offcut_enable target)
  set(caller "offcut_enable(${target})")
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "COMPRESS" "")
  _offcut_check_parsed("${caller}" "offcut_enable(<target> [COMPRESS <mode>])")
  if(NOT TARGET "${target}")
    message(FATAL_ERROR "${caller}: there is no such target")
  endif()
  get_target_property(aliased "${target}" ALIASED_TARGET)
  if(aliased)
    set(target "${aliased}")
  endif()
  get_target_property(type "${target}" TYPE)
  get_target_property(imported "${target}" IMPORTED)
  if(imported OR NOT type MATCHES "^(EXECUTABLE|(STATIC|SHARED|MODULE|OBJECT)_LIBRARY)$")
    message(FATAL_ERROR "${caller}: the target compiles nothing; name a library or executable of this project")
  endif()
  set(prefix "")
  if(DEFINED arg_COMPRESS)
    _offcut_compress_prefix("${caller}" "${arg_COMPRESS}" prefix)
  endif()
  _offcut_device_languages(languages)
  if(NOT languages)
    message(FATAL_ERROR "${caller}: no compiler of this project builds HIP for AMD GPUs; "
      "enable the HIP language first, or set CMAKE_CXX_COMPILER to hipcc or clang++")
  endif()

  foreach(language IN LISTS languages)
    get_property(words TARGET "${target}" PROPERTY ${language}_COMPILER_LAUNCHER)
    _offcut_chain_launcher("${words}" "${prefix}" words)
    set_property(TARGET "${target}" PROPERTY ${language}_COMPILER_LAUNCHER "${words}")
  endforeach()

  # Generated Makefiles rebuild an object when its flags change, but not when its launcher does.
  if(prefix AND CMAKE_GENERATOR MATCHES "Makefiles")
    get_property(definitions TARGET "${target}" PROPERTY COMPILE_DEFINITIONS)
    list(FILTER definitions EXCLUDE REGEX "^OFFCUT_COMPRESS_STAMP=")
    set_property(TARGET "${target}"
      PROPERTY COMPILE_DEFINITIONS "${definitions}" "OFFCUT_COMPRESS_STAMP=${arg_COMPRESS}")
  endif()
endfunction()

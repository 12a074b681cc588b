# Gets a release's archive, which is known by its SHA-256 alone, wherever it comes from.
set(INGOT_ARCHIVES "$ENV{INGOT_ARCHIVES}" CACHE PATH "Keeps the archives of bundled libraries")
set(INGOT_FETCH_FROM debian makers CACHE STRING "Where to look, in order, for an archive not there")
set(archives ${CMAKE_CURRENT_BINARY_DIR}/archives)
if(INGOT_ARCHIVES)
  set(archives ${INGOT_ARCHIVES})
endif()
file(MAKE_DIRECTORY ${archives})

set(debian_suite trixie) # whose source packages hold the pinned releases

function(find_archive hashes result)
  file(GLOB candidates LIST_DIRECTORIES false ${archives}/*.tar.*)
  foreach(candidate ${candidates})
    file(SHA256 ${candidate} hash)
    if(hash IN_LIST hashes)
      set(${result} ${candidate} PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# These two download `release` into the archives, and leave the reason for a failure in `problem`.
# apt gets lists of its own, so it needs no root and changes nothing in the system.
function(download_from_debian)
  set(problem "this machine has no Debian mirror" PARENT_SCOPE)
  execute_process(
    COMMAND apt-get indextargets --no-release-info --format "$(REPO_URI)" "Component: main"
    OUTPUT_VARIABLE repositories ERROR_QUIET)
  if(NOT repositories MATCHES "([^\n]*/debian(\\.list)?/)\n")
    return()
  endif()
  set(state ${CMAKE_CURRENT_BINARY_DIR}/apt)
  file(WRITE ${state}/sources/debian.list "deb-src ${CMAKE_MATCH_1} ${debian_suite} main\n")
  file(MAKE_DIRECTORY ${state}/lists/partial)
  set(apt apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=${state}/sources
      -o Dir::State::Lists=${state}/lists -o Dir::Cache=${state})
  execute_process(COMMAND ${apt} update OUTPUT_QUIET ERROR_VARIABLE updating)
  execute_process(COMMAND ${apt} source --download-only --tar-only ${release_DEBIAN}
                  WORKING_DIRECTORY ${archives} OUTPUT_QUIET ERROR_VARIABLE downloading
                  RESULT_VARIABLE failed)
  set(problem "" PARENT_SCOPE)
  if(failed)
    set(problem "${updating}${downloading}" PARENT_SCOPE)
  endif()
endfunction()

function(download_from_makers)
  get_filename_component(file ${release_URL} NAME)
  file(DOWNLOAD ${release_URL} ${archives}/${file} TLS_VERIFY ON INACTIVITY_TIMEOUT 60 STATUS status)
  list(POP_FRONT status failed reason)
  set(problem "" PARENT_SCOPE)
  if(failed)
    file(REMOVE ${archives}/${file})
    set(problem "${reason}" PARENT_SCOPE)
  endif()
endfunction()

# Unpacks the release into the folder that `NAME_source` then names, and keeps its licence.
function(fetch name)
  cmake_parse_arguments(PARSE_ARGV 1 release "" "URL;DEBIAN;TERMS" SHA256)
  find_archive("${release_SHA256}" archive)
  foreach(place ${INGOT_FETCH_FROM})
    if(NOT archive)
      message(STATUS "Fetching ${name} (${place})")
      cmake_language(CALL download_from_${place})
      find_archive("${release_SHA256}" archive)
      if(NOT problem)
        set(problem "the SHA-256 is not the pinned one")
      endif()
      string(APPEND problems "  ${place}: ${problem}\n")
    endif()
  endforeach()
  if(NOT archive)
    message(FATAL_ERROR "cannot get ${name}\n${problems}"
            "hint: put ${release_URL} in a folder, and set INGOT_ARCHIVES to that folder")
  endif()

  list(GET release_SHA256 0 hash)
  string(SUBSTRING ${hash} 0 8 hash)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}-${hash})
  if(NOT EXISTS ${folder})
    file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${folder}.part)
    file(GLOB top ${folder}.part/*)
    file(RENAME ${top} ${folder})
  endif()
  configure_file(${folder}/${release_TERMS} ${PROJECT_BINARY_DIR}/licenses/${name}.txt COPYONLY)
  set(${name}_source ${folder} PARENT_SCOPE)
endfunction()

# The parts of other people's libraries that Ingot calls. They are left in `bundled_objects`.
include(fetch.cmake)

# Their code is not held to our warnings, nor to strict C.
set_directory_properties(PROPERTIES COMPILE_OPTIONS -w COMPILE_DEFINITIONS "")
set(CMAKE_C_EXTENSIONS ON)
set(headers ${CMAKE_CURRENT_BINARY_DIR}/include)
target_include_directories(ingot_common SYSTEM PUBLIC ${headers})
target_include_directories(ingot_core SYSTEM PUBLIC ${headers})

# add_part(NAME SOURCE...) compiles files of the library NAME, as the target bundled_NAME.
function(add_part name)
  list(TRANSFORM ARGN PREPEND ${${name}_source}/)
  add_library(bundled_${name} OBJECT ${ARGN})
  set(objects ${objects} $<TARGET_OBJECTS:bundled_${name}> PARENT_SCOPE)
endfunction()

fetch(protobuf-c DEBIAN protobuf-c TERMS LICENSE
  URL https://github.com/protobuf-c/protobuf-c/releases/download/v1.5.1/protobuf-c-1.5.1.tar.gz
  SHA256 20d1dc257da96f8ddff8be4dd9779215bbd0a6069ed53bbe9de38fa7629be06b)
add_part(protobuf-c protobuf-c/protobuf-c.c)
file(COPY ${protobuf-c_source}/protobuf-c/protobuf-c.h DESTINATION ${headers}/protobuf-c)

# CRC-32C, in C: the faster forms need an assembler.
fetch(isa-l DEBIAN libisal TERMS LICENSE
  URL https://github.com/intel/isa-l/archive/refs/tags/v2.31.1.tar.gz
  SHA256 e1d5573a4019738243b568ab1e1422e6ab7557c5cae33cc8686944d327ad6bb4)
add_part(isa-l crc/crc_base.c crc/crc64_base.c crc/crc_base_aliases.c)
target_include_directories(bundled_isa-l PRIVATE ${isa-l_source}/include)
file(COPY ${isa-l_source}/include/crc.h DESTINATION ${headers}/isa-l)

# SHA-256. Its configuration has nothing to say of a little-endian machine.
fetch(libmd DEBIAN libmd TERMS COPYING
  URL https://libbsd.freedesktop.org/releases/libmd-1.1.0.tar.xz
  SHA256 1bd6aa42275313af3141c7cf2e5b964e8b1fd488025caf2f971f43b00776b332)
add_part(libmd src/sha2.c)
file(CONFIGURE OUTPUT ${libmd_source}/include/config.h CONTENT "")
target_include_directories(bundled_libmd PRIVATE ${libmd_source}/include)
target_compile_definitions(bundled_libmd PRIVATE SHA2_SMALL)
file(COPY ${libmd_source}/include/sha2.h DESTINATION ${headers})

# For libzip. The second hash is of Debian's archive, which leaves some documents out.
fetch(zlib DEBIAN zlib TERMS LICENSE
  URL https://github.com/madler/zlib/releases/download/v1.3.1/zlib-1.3.1.tar.gz
  SHA256 9a93b2b7dfdac77ceba5a558a580e74667dd6fede4585b91eefb60f03b72df23
         60dd315c07f616887caa029408308a018ace66e3d142726a97db164b3b8f69fb)
add_part(zlib adler32.c crc32.c deflate.c inffast.c inflate.c inftrees.c trees.c zutil.c)
target_include_directories(bundled_zlib INTERFACE ${zlib_source})
add_library(ZLIB::ZLIB ALIAS bundled_zlib)

fetch(libzip DEBIAN libzip TERMS LICENSE
  URL https://libzip.org/download/libzip-1.11.3.tar.xz
  SHA256 9509d878ba788271c8b5abca9cfde1720f075335686237b7e9a9e7210fe67c1b)
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW) # so that plain variables set its options
foreach(option ENABLE_COMMONCRYPTO ENABLE_GNUTLS ENABLE_MBEDTLS ENABLE_OPENSSL ENABLE_WINDOWS_CRYPTO
        ENABLE_BZIP2 ENABLE_LZMA ENABLE_ZSTD BUILD_TOOLS BUILD_REGRESS BUILD_OSSFUZZ BUILD_EXAMPLES
        BUILD_DOC BUILD_SHARED_LIBS LIBZIP_DO_INSTALL)
  set(${option} OFF)
endforeach()
set(ZLIB_INCLUDE_DIR ${zlib_source})
set(ZLIB_LIBRARY bundled_zlib)
add_subdirectory(${libzip_source} libzip)
list(APPEND objects $<TARGET_OBJECTS:zip>)
file(COPY ${libzip_source}/lib/zip.h ${CMAKE_CURRENT_BINARY_DIR}/libzip/zipconf.h DESTINATION ${headers})

fetch(snappy DEBIAN snappy TERMS COPYING
  URL https://github.com/google/snappy/archive/refs/tags/1.2.2.tar.gz
  SHA256 90f74bc1fbf78a6c56b3c4a082a05103b3a56bb17bca1a27e052ea11723292dc)
add_part(snappy snappy.cc snappy-c.cc snappy-sinksource.cc snappy-stubs-internal.cc)
set(HAVE_SYS_UIO_H_01 0)
configure_file(${snappy_source}/snappy-stubs-public.h.in ${snappy_source}/snappy-stubs-public.h)
target_compile_features(bundled_snappy PRIVATE cxx_std_11)
target_compile_options(bundled_snappy PRIVATE -fno-exceptions -fno-rtti -fvisibility=hidden -DNDEBUG)
file(COPY ${snappy_source}/snappy-c.h DESTINATION ${headers})

# POSIX's regular expressions, which Windows lacks.
if(WIN32)
  fetch(tre DEBIAN tre TERMS LICENSE
    URL https://github.com/laurikari/tre/releases/download/v0.9.0/tre-0.9.0.tar.gz
    SHA256 f57f5698cafdfe516d11fb0b71705916fe1162f14b08cf69d7cf86923b5a2477)
  add_part(tre lib/regcomp.c lib/regerror.c lib/regexec.c lib/tre-ast.c lib/tre-compile.c
           lib/tre-match-backtrack.c lib/tre-match-parallel.c lib/tre-mem.c lib/tre-parse.c
           lib/tre-stack.c)
  file(CONFIGURE OUTPUT ${tre_source}/local_includes/tre-config.h
       CONTENT "#define HAVE_SYS_TYPES_H 1\n#define TRE_VERSION \"0.9.0\"\n")
  target_compile_definitions(bundled_tre PRIVATE USE_LOCAL_TRE_H TRE_REGEX_T_FIELD=value
                             HAVE_ISASCII HAVE_ISBLANK)
  file(COPY ${tre_source}/local_includes/regex.h DESTINATION ${headers})
  file(COPY ${tre_source}/local_includes/ DESTINATION ${headers}/tre FILES_MATCHING PATTERN tre*.h)
endif()

set(bundled_objects ${objects} PARENT_SCOPE)

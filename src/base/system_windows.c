// base/system.h for Windows, through its UTF-16 functions.
#ifdef _WIN32
#define _CRT_RAND_S
#define WIN32_LEAN_AND_MEAN
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utime.h>
#include <wchar.h>
#include <windows.h>

#include <shellapi.h>

#include "base/file.h"
#include "base/system.h"
#include "base/words.h"

const SystemFacts SYSTEM = {
    "windows-gnu", "/\\", ":", ";", ".exe", ".dll", "-shared -Wl,--export-all-symbols", "TMP"};

// Texts and errors

enum { LONGEST_PATH = 4096 };

typedef struct {
  wchar_t text[LONGEST_PATH];
} WidePath;

// Past some 260 characters, a path must be whole and have a prefix. One that cannot be converted
// becomes empty, which names no file.
static WidePath wide_path(const char *path) {
  enum { LONGEST_PLAIN = 240, PREFIX_ROOM = 8 };
  WidePath plain = {L""}, full, prefixed;
  if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, plain.text, LONGEST_PATH))
    return (WidePath){L""};
  const DWORD length = GetFullPathNameW(plain.text, LONGEST_PATH, full.text, NULL);
  if (length <= LONGEST_PLAIN || length >= LONGEST_PATH - PREFIX_ROOM || full.text[2] == '?')
    return plain;
  const bool is_shared = full.text[0] == '\\';
  wcscat(wcscpy(prefixed.text, is_shared ? L"\\\\?\\UNC" : L"\\\\?\\"), full.text + is_shared);
  return prefixed;
}

// From its root, with backslashes.
static WidePath whole_path(const char *path) {
  WidePath whole;
  const DWORD length = GetFullPathNameW(wide_path(path).text, LONGEST_PATH, whole.text, NULL);
  return length && length < LONGEST_PATH ? whole : (WidePath){L""};
}

static wchar_t *wide(Context *ctx, const char *text) {
  const int size = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
  wchar_t *result = NEW_ARRAY(ctx, wchar_t, size + 1);
  MultiByteToWideChar(CP_UTF8, 0, text, -1, result, size);
  return result;
}

static char *narrow(Context *ctx, const wchar_t *text) {
  const int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
  char *result = NEW_ARRAY(ctx, char, size + 1);
  WideCharToMultiByte(CP_UTF8, 0, text, -1, result, size, NULL, NULL);
  return result;
}

// A path that Windows wrote, if it fitted. Forward slashes need no escaping in C or in assembly.
static const char *path_from(Context *ctx, const WidePath *written, DWORD length) {
  if (!length || length >= LONGEST_PATH)
    return NULL;
  char *path = narrow(ctx, written->text);
  for (char *at = path; (at = strchr(at, '\\'));)
    *at = '/';
  return starts_with(path, "//?/UNC/") ? format(ctx, "/%s", path + strlen("//?/UNC"))
         : starts_with(path, "//?/")   ? path + strlen("//?/")
                                       : path;
}

static int last_errno(void) {
  switch (GetLastError()) {
  case ERROR_FILE_NOT_FOUND:
  case ERROR_PATH_NOT_FOUND:
    return ENOENT;
  case ERROR_ACCESS_DENIED:
  case ERROR_SHARING_VIOLATION:
    return EACCES;
  case ERROR_ALREADY_EXISTS:
    return EEXIST;
  case ERROR_DISK_FULL:
    return ENOSPC;
  case ERROR_NOT_ENOUGH_MEMORY:
  case ERROR_COMMITMENT_LIMIT:
    return ENOMEM;
  case ERROR_BAD_EXE_FORMAT:
    return ENOEXEC;
  default:
    return EINVAL;
  }
}

static bool succeeded(BOOL result) {
  if (!result)
    errno = last_errno();
  return result;
}

// Files

static HANDLE open_to_ask(const char *path) {
  return CreateFileW(wide_path(path).text, 0,
                     FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL, OPEN_EXISTING,
                     FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

// A user's own folders are private by their access lists.
FileStatus system_status(const char *path) {
  const HANDLE file = open_to_ask(path);
  if (!succeeded(file != INVALID_HANDLE_VALUE))
    return (FileStatus){.kind = FILE_MISSING};
  BY_HANDLE_FILE_INFORMATION facts = {0};
  const DWORD type = GetFileType(file);
  GetFileInformationByHandle(file, &facts);
  CloseHandle(file);
  const FILETIME changed = facts.ftLastWriteTime;
  const FileKind kind = facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? FILE_FOLDER
                        : type == FILE_TYPE_DISK                          ? FILE_REGULAR
                        : type == FILE_TYPE_PIPE                          ? FILE_PIPE
                                                                          : FILE_DEVICE;
  const char *suffix = strrchr(path, '.');
  return (FileStatus){
      .kind = kind,
      .bytes = (int64_t)facts.nFileSizeHigh << 32 | facts.nFileSizeLow,
      .changed = ((int64_t)changed.dwHighDateTime << 32 | changed.dwLowDateTime) / 10000000,
      .is_private = true,
      .is_program = kind == FILE_REGULAR && suffix && _stricmp(suffix, ".exe") == 0};
}

int system_open(const char *path, OpenMode mode) {
  static const int flags[] = {O_RDONLY, O_WRONLY, O_WRONLY | O_CREAT | O_EXCL};
  return _wopen(wide_path(path).text, flags[mode] | O_BINARY | O_NOINHERIT, S_IREAD | S_IWRITE);
}

int64_t system_size(int descriptor) {
  const bool is_regular = GetFileType((HANDLE)_get_osfhandle(descriptor)) == FILE_TYPE_DISK;
  return is_regular ? _filelengthi64(descriptor) : -1;
}

bool system_remove(const char *path) { return succeeded(DeleteFileW(wide_path(path).text)); }

bool system_replace(const char *path, const char *replaced) {
  return succeeded(
      MoveFileExW(wide_path(path).text, wide_path(replaced).text, MOVEFILE_REPLACE_EXISTING));
}

bool system_link(const char *existing, const char *path) {
  return succeeded(CreateHardLinkW(wide_path(path).text, wide_path(existing).text, NULL));
}

void system_touch(const char *path) { _wutime(wide_path(path).text, NULL); }

const char *system_real_path(Context *ctx, const char *path) {
  WidePath real;
  const HANDLE file = open_to_ask(path);
  if (!succeeded(file != INVALID_HANDLE_VALUE))
    return NULL;
  const DWORD length = GetFinalPathNameByHandleW(file, real.text, LONGEST_PATH, 0);
  CloseHandle(file);
  return path_from(ctx, &real, length);
}

const char *system_absolute_path(Context *ctx, const char *path) {
  WidePath full;
  return path_from(ctx, &full, GetFullPathNameW(wide(ctx, path), LONGEST_PATH, full.text, NULL));
}

// Folders

bool system_make_folder(const char *path, bool is_private) {
  (void)is_private;
  return succeeded(CreateDirectoryW(wide_path(path).text, NULL));
}

bool system_make_unique_folder(char *pattern) {
  for (unsigned drawn; rand_s(&drawn) == 0;) {
    sprintf(pattern + strlen(pattern) - strlen("XXXXXX"), "%06x", drawn & 0xffffff);
    if (system_make_folder(pattern, true))
      return true;
    if (errno != EEXIST)
      break;
  }
  return false;
}

// Removes what matches the last part of the pattern, which the walk edits in place.
static void remove_matches(WidePath *pattern) {
  WIN32_FIND_DATAW entry;
  const HANDLE search = FindFirstFileW(pattern->text, &entry);
  if (search == INVALID_HANDLE_VALUE)
    return;
  wchar_t *name = wcsrchr(pattern->text, '\\') + 1;
  do {
    const size_t length = wcslen(entry.cFileName);
    if (wcsspn(entry.cFileName, L".") == length || name - pattern->text + length + 3 > LONGEST_PATH)
      continue;
    if (!(entry.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) &&
        entry.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) {
      wcscat(wcscpy(name, entry.cFileName), L"\\*");
      remove_matches(pattern);
    }
    wcscpy(name, entry.cFileName);
    if (!DeleteFileW(pattern->text))
      RemoveDirectoryW(pattern->text);
  } while (FindNextFileW(search, &entry));
  FindClose(search);
}

void system_remove_folder(const char *path) {
  WidePath whole = whole_path(path);
  remove_matches(&whole);
}

static void close_search(void *search) {
  if (*(HANDLE *)search != INVALID_HANDLE_VALUE)
    FindClose(*(HANDLE *)search);
}

Strings system_list_folder(Context *ctx, const char *path) {
  Strings names = {0};
  WIN32_FIND_DATAW entry;
  const WidePath pattern = wide_path(path_join(ctx, path, "*"));
  HANDLE *search = NEW(ctx, HANDLE);
  Cleanup *closing = cleanup_add(ctx, close_search, search);
  *search = FindFirstFileW(pattern.text, &entry);
  for (bool found = *search != INVALID_HANDLE_VALUE; found; found = FindNextFileW(*search, &entry))
    PUSH(ctx, &names, narrow(ctx, entry.cFileName));
  cleanup_run(closing);
  return names;
}

// By its short name, where it has one: GNU's tools know only the characters of one code page.
const char *system_temporary_folder(Context *ctx) {
  WidePath path = {L"."};
  GetTempPathW(LONGEST_PATH, path.text);
  GetShortPathNameW(path.text, path.text, LONGEST_PATH);
  return path_from(ctx, &path, (DWORD)wcslen(path.text));
}

const char *system_cache_folder(Context *ctx) { return system_variable(ctx, "LOCALAPPDATA"); }

// Memory and code

// Windows will not replace or remove a file while it is mapped, so this reads it.
void *system_map(int descriptor, size_t size) {
  enum { LARGEST_READ = 1 << 30 };
  char *start = VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
  if (!succeeded(start != NULL))
    return NULL;
  for (size_t at = 0; at < size;) {
    const int got = read(descriptor, start + at, (unsigned)min(size - at, LARGEST_READ));
    if (got <= 0) {
      system_unmap(start, size);
      errno = EIO;
      return NULL;
    }
    at += (size_t)got;
  }
  return start;
}

void system_unmap(void *start, size_t size) { (void)size, VirtualFree(start, 0, MEM_RELEASE); }
void system_drop_pages(void *start, size_t size) { (void)start, (void)size; }
void system_free_aligned(void *memory) { _aligned_free(memory); }

void *system_allocate_aligned(size_t alignment, size_t size) {
  return _aligned_malloc(size, alignment);
}

typedef struct {
  HMODULE module;
  const wchar_t *moved; // its file, if that is ours to remove
} OpenLibrary;

// A library's file cannot be removed while it is in use, but it can be moved out of its folder.
// Those that killed processes left there are no longer in use, and go now.
static const wchar_t *move_out(Context *ctx, const char *path) {
  const char *folder = path_folder(ctx, path);
  WidePath leftovers = whole_path(path_join(ctx, path_folder(ctx, folder), "ingot-*.loaded"));
  remove_matches(&leftovers);
  const wchar_t *moved = wide(ctx, format(ctx, "%s.loaded", folder));
  MoveFileW(wide_path(path).text, moved);
  return moved;
}

void *system_library_open(Context *ctx, const char *path, bool is_temporary, const char **problem) {
  OpenLibrary *library = NEW(ctx, OpenLibrary);
  library->module = LoadLibraryExW(whole_path(path).text, NULL, LOAD_WITH_ALTERED_SEARCH_PATH);
  if (!library->module) {
    *problem = format(ctx, "%s: Windows gave the error %lu", path, GetLastError());
    return NULL;
  }
  library->moved = is_temporary ? move_out(ctx, path) : NULL;
  return library;
}

void *system_library_symbol(void *library, const char *name) {
  return (void *)GetProcAddress(((OpenLibrary *)library)->module, name);
}

void system_library_close(void *opened) {
  const OpenLibrary *library = opened;
  FreeLibrary(library->module);
  if (library->moved)
    DeleteFileW(library->moved);
}

// This process

static UINT console_code_page;

static void restore_console(void) { SetConsoleOutputCP(console_code_page); }

static void read_arguments(Context *ctx, void *arguments) {
  int count = 0;
  wchar_t **words = CommandLineToArgvW(GetCommandLineW(), &count);
  for (int i = 0; words && i < count; i++)
    PUSH(ctx, (Strings *)arguments, narrow(ctx, words[i]));
  LocalFree(words);
}

const char *const *system_start_program(int *count, char **arguments) {
  _setmode(_fileno(stdout), O_BINARY);
  _setmode(_fileno(stderr), O_BINARY);
  console_code_page = GetConsoleOutputCP();
  if (SetConsoleOutputCP(CP_UTF8))
    atexit(restore_console);
  DWORD mode;
  if (GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode))
    SetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
  Strings words = {0};
  Context *for_good = context_create();
  if (!for_good || !attempt(for_good, read_arguments, &words))
    return (const char *const *)arguments;
  *count = words.count;
  return words.items;
}

const char *system_program_path(Context *ctx) {
  WidePath path;
  return path_from(ctx, &path, GetModuleFileNameW(NULL, path.text, LONGEST_PATH));
}

const char *system_variable(Context *ctx, const char *name) {
  const DWORD size = GetEnvironmentVariableW(wide(ctx, name), NULL, 0);
  wchar_t *value = NEW_ARRAY(ctx, wchar_t, size + 1);
  return GetEnvironmentVariableW(wide(ctx, name), value, size) ? narrow(ctx, value) : NULL;
}

int system_process_id(void) { return (int)GetCurrentProcessId(); }

int64_t system_nanoseconds(void) {
  LARGE_INTEGER now, rate;
  QueryPerformanceCounter(&now);
  QueryPerformanceFrequency(&rate);
  return now.QuadPart / rate.QuadPart * 1000000000 +
         now.QuadPart % rate.QuadPart * 1000000000 / rate.QuadPart;
}

bool system_random(void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) {
    unsigned drawn;
    if (rand_s(&drawn) != 0)
      return false;
    ((uint8_t *)bytes)[i] = (uint8_t)drawn;
  }
  return true;
}

int64_t system_cache_bytes(int level) {
  SYSTEM_LOGICAL_PROCESSOR_INFORMATION facts[512];
  DWORD size = sizeof facts;
  if (!GetLogicalProcessorInformation(facts, &size))
    return 0;
  for (DWORD i = 0; i < size / sizeof *facts; i++)
    if (facts[i].Relationship == RelationCache && facts[i].Cache.Level == level &&
        facts[i].Cache.Type != CacheInstruction)
      return facts[i].Cache.Size;
  return 0;
}

Bytes system_from_utf16(Context *ctx, Bytes text) {
  const int count = text.size % 2 || text.size > INT_MAX / 2 ? 0 : (int)text.size / 2;
  char *units = duplicate(ctx, text.data, text.size), *result = allocate(ctx, (size_t)count, 3);
  if (text.data[0] == 0xfe)
    _swab(units, units, 2 * count);
  const int size = WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, (wchar_t *)units, count,
                                       result, 3 * count, NULL, NULL);
  if (!size)
    fail(ctx, "the file is damaged or cut short: it is not UTF-16 throughout");
  return (Bytes){(const uint8_t *)result, (size_t)size};
}

typedef struct {
  int scope;
  const char *name;
} Locale;

static void restore_locale(void *argument) {
  const Locale *before = argument;
  if (before->name)
    setlocale(LC_ALL, before->name);
  if (before->scope > 0)
    _configthreadlocale(before->scope);
}

Cleanup *use_c_locale(Context *ctx) {
  Locale *before = NEW(ctx, Locale);
  Cleanup *restoring = cleanup_add(ctx, restore_locale, before);
  if (!string_equal(setlocale(LC_ALL, NULL), "C")) {
    before->name = format(ctx, "%s", setlocale(LC_ALL, NULL));
    before->scope = _configthreadlocale(_ENABLE_PER_THREAD_LOCALE);
    setlocale(LC_ALL, "C");
  }
  return restoring;
}

// Ctrl-C comes to the whole process, on a thread of its own.
static atomic_int holds;
static atomic_bool is_interrupted;

static BOOL WINAPI note_interrupt(DWORD event) {
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT)
    return FALSE;
  is_interrupted = true;
  return TRUE;
}

static void release_interrupts(void *unused) {
  (void)unused;
  SetConsoleCtrlHandler(note_interrupt, FALSE);
  if (--holds == 0 && atomic_exchange(&is_interrupted, false))
    raise(SIGINT);
}

Cleanup *interrupts_hold(Context *ctx) {
  Cleanup *cleanup = cleanup_add(ctx, release_interrupts, NULL);
  holds++;
  SetConsoleCtrlHandler(note_interrupt, TRUE);
  return cleanup;
}

void fail_if_interrupted(Context *ctx) {
  if (is_interrupted)
    fail_as(ctx, FAILURE_SYSTEM, "interrupted");
}

Cleanup *remove_if_killed(Context *ctx, const char *path) {
  (void)path;
  return cleanup_add(ctx, NULL, NULL);
}

// Child processes

// Windows ends all the processes of the job when its last handle closes.
struct Child {
  HANDLE job, process, printed, printing;
};

static void close_handle(HANDLE *handle) {
  if (*handle)
    CloseHandle(*handle);
  *handle = NULL;
}

static void end_child(void *argument) {
  Child *child = argument;
  JOBOBJECT_BASIC_ACCOUNTING_INFORMATION tally = {0};
  // They must be gone before their files can be removed.
  while (child->job && TerminateJobObject(child->job, 1) &&
         QueryInformationJobObject(child->job, JobObjectBasicAccountingInformation, &tally,
                                   sizeof tally, NULL) &&
         tally.ActiveProcesses)
    Sleep(1);
  close_handle(&child->job);
  close_handle(&child->process);
  close_handle(&child->printed);
  close_handle(&child->printing);
}

// As the C library will split it again: backslashes are doubled only before a quote.
static wchar_t *command_line(Context *ctx, Strings arguments) {
  Text line = text_new(ctx);
  for (int i = 0; i < arguments.count; i++) {
    text_puts(&line, i ? " \"" : "\"");
    for (const char *at = arguments.items[i]; *at; at++) {
      const char next = at[strspn(at, "\\")];
      if (next == '"' || next == '\0')
        text_puts(&line, "\\");
      text_append(&line, at, 1);
    }
    text_puts(&line, "\"");
  }
  return wide(ctx, text_string(&line));
}

static void free_environment(void *block) { FreeEnvironmentStringsW(*(wchar_t **)block); }

static void *environment_with(Context *ctx, Strings settings) {
  Text block = text_new(ctx);
  wchar_t **inherited = NEW(ctx, wchar_t *);
  Cleanup *freeing = cleanup_add(ctx, free_environment, inherited);
  *inherited = GetEnvironmentStringsW();
  for (const wchar_t *entry = *inherited; entry && *entry; entry += wcslen(entry) + 1) {
    bool is_replaced = false;
    for (int i = 0; i < settings.count; i++)
      is_replaced |=
          !_wcsnicmp(entry, wide(ctx, settings.items[i]), strcspn(settings.items[i], "=") + 1);
    if (!is_replaced)
      text_append(&block, entry, (wcslen(entry) + 1) * sizeof *entry);
  }
  cleanup_run(freeing);
  for (int i = 0; i < settings.count; i++) {
    const wchar_t *entry = wide(ctx, settings.items[i]);
    text_append(&block, entry, (wcslen(entry) + 1) * sizeof *entry);
  }
  text_append(&block, L"\0", 2 * sizeof(wchar_t));
  return block.data;
}

Child *system_spawn(Context *ctx, Strings arguments, Strings settings, Cleanup **ending) {
  Child *child = NEW(ctx, Child);
  *ending = cleanup_add(ctx, end_child, child);
  wchar_t *line = command_line(ctx, arguments);
  void *environment = environment_with(ctx, settings);
  // It inherits its own pipe alone, and not that of a child which another thread is starting.
  SIZE_T size = 0;
  InitializeProcThreadAttributeList(NULL, 1, 0, &size);
  STARTUPINFOEXW start = {{.cb = sizeof start, .dwFlags = STARTF_USESTDHANDLES},
                          allocate(ctx, 1, size)};
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                     JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
  if (!succeeded((child->job = CreateJobObjectW(NULL, NULL)) &&
                 SetInformationJobObject(child->job, JobObjectExtendedLimitInformation, &limits,
                                         sizeof limits) &&
                 CreatePipe(&child->printed, &child->printing, NULL, 0) &&
                 SetHandleInformation(child->printing, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) &&
                 InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &size)))
    return NULL;
  start.StartupInfo.hStdOutput = start.StartupInfo.hStdError = child->printing;
  const DWORD flags = CREATE_SUSPENDED | CREATE_NO_WINDOW | CREATE_UNICODE_ENVIRONMENT |
                      EXTENDED_STARTUPINFO_PRESENT;
  PROCESS_INFORMATION started = {0};
  const bool runs = succeeded(
      UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                &child->printing, sizeof child->printing, NULL, NULL) &&
      CreateProcessW(wide_path(arguments.items[0]).text, line, NULL, NULL, TRUE, flags, environment,
                     NULL, &start.StartupInfo, &started) &&
      AssignProcessToJobObject(child->job, started.hProcess) &&
      ResumeThread(started.hThread) != (DWORD)-1);
  child->process = started.hProcess;
  if (!runs && child->process)
    TerminateProcess(child->process, 1);
  DeleteProcThreadAttributeList(start.lpAttributeList);
  close_handle(&started.hThread);
  close_handle(&child->printing);
  return runs ? child : NULL;
}

int system_read_child(Child *child, char *bytes, int size) {
  enum { MILLISECONDS = 10 };
  const bool has_ended = WaitForSingleObject(child->process, MILLISECONDS) != WAIT_TIMEOUT;
  DWORD waiting = 0, got = 0;
  if (PeekNamedPipe(child->printed, NULL, 0, NULL, &waiting, NULL) && waiting)
    ReadFile(child->printed, bytes, (DWORD)size, &got, NULL);
  return got ? (int)got : has_ended ? 0 : -1;
}

const char *system_await_child(Context *ctx, Child *child) {
  DWORD status = 1;
  GetExitCodeProcess(child->process, &status);
  return status ? format(ctx, "exited with status %lu", status) : NULL;
}
#endif
